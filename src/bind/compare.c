#include "bind/compare.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/value.h"
#include "core/compare.h"
#include "core/survey.h"

#include <math.h>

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

static void push_details(lua_State *L, const Differences *found) {
    lua_createtable(L, 0, 8);
    set_number(L, "worst", found->worst);
    set_integer(L, "differing", found->spread.count);
    set_number(L, "total", found->spread.total);
    set_number(L, "largest", found->spread.largest);
    set_number(L, "upward", found->spread.upward);
    set_number(L, "outward", found->spread.outward);
    if (found->is_blind)
        set_string(L, "blind_part", found->blind_part);
    push_mismatch(L, &found->wrong_update);
    lua_setfield(L, -2, "wrong_update");
}

static void read_refinements(lua_State *L, int table, Reference *reference) {
    static const char *const keys[] = {"before", "fixed_point", "identical", "lenient", NULL};
    check_options(L, table, keys);
    if (push_option(L, table, "before"))
        reference->before = check_array(L, -1);
    reference->fixed_point = option_flag(L, table, "fixed_point", false);
    reference->identical = option_flag(L, table, "identical", false);
    reference->lenient = option_flag(L, table, "lenient", false);
}

/* compare(array, array or number, the options of `matches`, refinements of `typical`)
 * -> the wrong scalars or nil, the doubtful ones or nil, details */
static int compare(lua_State *L) {
    static const char *const keys[] = {"scale",    "plus",  "offset",  "tolerance",
                                       "absolute", "terms", "typical", NULL};
    lua_settop(L, 4);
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
    if (reference.typical)
        read_refinements(L, 4, &reference);
    Error error;
    Differences differences;
    require_ok(L, compare_arrays(check_array(L, 1), &reference, &differences, &error), &error);
    push_mismatch(L, &differences.wrong);
    push_mismatch(L, &differences.doubtful);
    push_details(L, &differences);
    return 3;
}

/* same_bits(array, another of as many bytes) */
static int same_bits(lua_State *L) {
    Error error;
    bool same;
    require_ok(L, arrays_have_same_bits(check_array(L, 1), check_array(L, 2), &same, &error),
               &error);
    lua_pushboolean(L, same);
    return 1;
}

/* survey(array, what it held before or nil) */
static int survey(lua_State *L) {
    Error error;
    Survey found;
    const Array *before = lua_isnoneornil(L, 2) ? NULL : check_array(L, 2);
    require_ok(L, survey_changes(check_array(L, 1), before, &found, &error), &error);
    lua_createtable(L, 0, 6);
    set_integer(L, "values", found.values);
    set_integer(L, "changed", found.changed);
    set_integer(L, "nan", found.nan);
    set_integer(L, "finite", found.finite);
    set_integer(L, "slightly", found.slightly);
    set_boolean(L, "is_uniform", found.is_uniform);
    return 1;
}

/* totals(array) -> a table for each lane */
static int totals(lua_State *L) {
    size_t count = lanes_count(check_array(L, 1)->type);
    Total *found = push_bytes(L, count * sizeof *found);
    Error error;
    require_ok(L, survey_totals(check_array(L, 1), found, &error), &error);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        PartName part;
        lanes_name_part(check_array(L, 1)->type, found[i].offset, part);
        lua_createtable(L, 0, 4);
        set_string(L, "part", part);
        set_number(L, "norm", sqrt(found[i].sum_of_squares));
        if (scalar_is_real(found[i].scalar)) {
            set_number(L, "sum", found[i].sum);
            set_number(L, "tolerance", compare_default_tolerance(found[i].scalar));
        } else {
            lua_pushinteger(L, (lua_Integer)found[i].whole);
            lua_setfield(L, -2, "sum");
        }
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int sort(lua_State *L) {
    Error error;
    require_ok(L, array_sort(check_array(L, 1), &error), &error);
    return 0;
}

void open_compare(lua_State *L) {
    static const luaL_Reg functions[] = {{"compare", compare}, {"same_bits", same_bits},
                                         {"survey", survey},   {"totals", totals},
                                         {"sort", sort},       {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
