/* Per-element work on whole arrays: random contents, checks and files. */
#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/type.h"
#include "core/compare.h"
#include "core/decode.h"
#include "core/random.h"
#include "core/summary.h"

#include <math.h>

/* array:random(seed, options) */
int array_random(lua_State *L) {
    static const char *const keys[] = {"min", "max", "distribution", "signed", NULL};
    static const char *const distributions[] = {"uniform", "normal", "log_uniform", NULL};
    lua_settop(L, 3);
    check_options(L, 3, keys);
    RandomRecipe recipe = {.random_sign = option_flag(L, 3, "signed", false)};
    if (!lua_isnil(L, 2))
        recipe.seed = (uint64_t)check_whole(L, 2, "the seed", LUA_MININTEGER, LUA_MAXINTEGER);
    if (push_option(L, 3, "distribution"))
        recipe.distribution = (Distribution)check_choice(L, -1, "the distribution", distributions);
    recipe.has_range = push_option(L, 3, "max");
    if (push_option(L, 3, "min") && !recipe.has_range)
        raise_misuse(L, "`min` needs a `max`");
    recipe.min = option_number(L, 3, "min", 0);
    recipe.max = option_number(L, 3, "max", 0);
    Error error;
    require_ok(L, random_fill(check_array(L, 1), &recipe, &error), &error);
    lua_settop(L, 1);
    return 1;
}

int array_summary(lua_State *L) {
    Error error;
    Summary summary;
    require_ok(L, summarise_array(check_array(L, 1), &summary, &error), &error);
    lua_createtable(L, 0, 3);
    set_number(L, "min", summary.min);
    set_number(L, "max", summary.max);
    set_number(L, "sum", summary.sum);
    return 1;
}

static double option_bound(lua_State *L, const char *key, double fallback) {
    double value = option_number(L, 3, key, fallback);
    if (value != fallback && (!isfinite(value) || value < 0))
        raise_misuse(L, "%s must be finite and not negative", key);
    return value;
}

static bool option_integer(lua_State *L, const char *key, int64_t *value) {
    int whole = true;
    if (push_option(L, 3, key))
        *value = lua_tointegerx(L, -1, &whole);
    lua_pop(L, 1);
    return whole;
}

/* Reads the scale and the offset again, with a number that stands for the source, as integers. */
static bool read_whole_terms(lua_State *L, Reference *reference) {
    int whole = true;
    int64_t constant = reference->source ? 0 : lua_tointegerx(L, 2, &whole);
    reference->whole_scale = 1;
    return whole && option_integer(L, "scale", &reference->whole_scale) &&
           option_integer(L, "offset", &reference->whole_offset) &&
           !__builtin_mul_overflow(constant, reference->whole_scale, &constant) &&
           !__builtin_add_overflow(constant, reference->whole_offset, &reference->whole_offset);
}

static void push_mismatch(lua_State *L, const Mismatch *mismatch) {
    if (mismatch->count == 0) {
        lua_pushnil(L);
        return;
    }
    lua_createtable(L, 0, 5);
    set_integer(L, "count", mismatch->count);
    set_integer(L, "element", mismatch->element + 1);
    set_string(L, "part", mismatch->part);
    set_string(L, "actual", mismatch->actual);
    set_string(L, "expected", mismatch->expected);
}

/* compare(array, array or number, options) -> the wrong scalars or nil, the doubtful ones or nil */
static int compare(lua_State *L) {
    static const char *const keys[] = {"scale",    "plus",  "offset",  "tolerance",
                                       "absolute", "terms", "typical", NULL};
    lua_settop(L, 3);
    check_options(L, 3, keys);
    Reference reference = {.scale = option_number(L, 3, "scale", 1),
                           .offset = option_number(L, 3, "offset", 0),
                           .relative = option_bound(L, "tolerance", -INFINITY),
                           .absolute = option_bound(L, "absolute", 0),
                           .terms = option_bound(L, "terms", 1),
                           .typical = option_flag(L, 3, "typical", false)};
    if (lua_type(L, 2) == LUA_TNUMBER)
        reference.offset += reference.scale * lua_tonumber(L, 2);
    else
        reference.source = check_array(L, 2);
    reference.whole = read_whole_terms(L, &reference);
    if (push_option(L, 3, "plus"))
        reference.plus = check_array(L, -1);
    if (reference.typical && (reference.plus || reference.scale != 1 || reference.terms != 1 ||
                              (reference.source && reference.offset != 0)))
        raise_misuse(L, "`typical` takes the reference as it is: no scale, plus, offset or terms");
    Error error;
    Differences differences;
    require_ok(L, compare_arrays(check_array(L, 1), &reference, &differences, &error), &error);
    push_mismatch(L, &differences.wrong);
    push_mismatch(L, &differences.doubtful);
    return 2;
}

/* decode(array, file, stored type, options) */
static int decode(lua_State *L) {
    static const char *const keys[] = {"boolean", "swapped", "column_major", NULL};
    lua_settop(L, 4);
    check_options(L, 4, keys);
    const Type *stored = class_check(L, 3, &type_class);
    Encoding encoding = {.scalar = stored->scalar,
                         .boolean = option_flag(L, 4, "boolean", false),
                         .swapped = option_flag(L, 4, "swapped", false),
                         .column_major = option_flag(L, 4, "column_major", false)};
    const Array *array = check_array(L, 1);
    const luaL_Stream *stream = luaL_checkudata(L, 2, LUA_FILEHANDLE);
    if (!stream->closef || stored->kind != TYPE_SCALAR || array->type->kind != TYPE_SCALAR)
        raise_misuse(L, "decoding needs an open file and scalar types");
    Error error;
    require_ok(L, decode_file(array, stream->f, &encoding, &error), &error);
    return 0;
}

static int require_array(lua_State *L) {
    check_array(L, 1);
    return 0;
}

void open_array_bulk(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"compare", compare}, {"decode", decode}, {"check_array", require_array}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
