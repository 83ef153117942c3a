/* The check of a matrix product, behind gemm.check. */
#include "gemm/bind.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "gemm/product_check.h"

#include <math.h>

/* check_product(c, a, b, options) -> { outcome, error, product, row, column, actual, expected } */
static int product_verdict(lua_State *L) {
    static const char *const outcomes[] = {"right", "undecided", "wrong"};
    /* The operands show whether their errors cancel, so `random` is accepted and not needed. */
    static const char *const keys[] = {"random",      "rows",        "tolerance",
                                       "transpose_a", "transpose_b", NULL};
    lua_settop(L, 4);
    check_options(L, 4, keys);
    Product product = {.transpose_a = option_flag(L, 4, "transpose_a", false),
                       .transpose_b = option_flag(L, 4, "transpose_b", false),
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
    lua_newtable(L);
    set_string(L, "outcome", outcomes[verdict.outcome]);
    set_number(L, "error", verdict.largest_error);
    set_integer(L, "product", verdict.product + 1);
    set_integer(L, "row", verdict.row + 1);
    set_integer(L, "column", verdict.column + 1);
    set_number(L, "actual", verdict.actual);
    set_number(L, "expected", verdict.expected);
    return 1;
}

void open_product(lua_State *L) {
    static const luaL_Reg functions[] = {{"check_product", product_verdict}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
