/* The check of a matrix product, behind gemm.check. */
#include "gemm/bind.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "gemm/product_check.h"

#include <math.h>

/* check_product(c, a, b, options) -> largest error; and if wrong: row, column, actual, expected */
static int product_verdict(lua_State *L) {
    static const char *const keys[] = {"random", "rows", "tolerance", NULL};
    lua_settop(L, 4);
    check_options(L, 4, keys);
    Product product = {.random_inputs = option_flag(L, 4, "random", false),
                       .exact_rows = (size_t)option_whole(L, 4, "rows", 1, 0)};
    product.tolerance = option_number(L, 4, "tolerance", 0);
    if (!isfinite(product.tolerance) || product.tolerance < 0)
        raise_misuse(L, "tolerance must be finite and not negative");
    product.c = check_array(L, 1);
    product.a = check_array(L, 2);
    product.b = check_array(L, 3);
    Error error;
    ProductVerdict verdict;
    require_ok(L, check_product(&product, &verdict, &error), &error);
    lua_pushnumber(L, verdict.largest_error);
    if (!verdict.is_wrong)
        return 1;
    lua_pushinteger(L, (lua_Integer)verdict.row + 1);
    lua_pushinteger(L, (lua_Integer)verdict.column + 1);
    lua_pushnumber(L, verdict.actual);
    lua_pushnumber(L, verdict.expected);
    return 5;
}

void open_product(lua_State *L) {
    static const luaL_Reg functions[] = {{"check_product", product_verdict}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
