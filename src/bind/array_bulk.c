/* Per-element work on whole arrays: summaries, checks and files. */
#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/type.h"
#include "core/compare.h"
#include "core/decode.h"
#include "core/summary.h"

#include <math.h>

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

static Scalar option_scalar(lua_State *L, int options, const char *key) {
    push_option(L, options, key);
    Scalar scalar = ((const Type *)class_check(L, -1, &type_class))->scalar;
    lua_pop(L, 1);
    return scalar;
}

static bool lies_within(size_t offset, size_t count, Scalar scalar, size_t room) {
    return offset <= room && count <= (room - offset) / scalars[scalar].size;
}

static Move check_move(lua_State *L, int table, size_t record_size, size_t element_size) {
    Move move = {.from = (size_t)option_whole(L, table, "from", 0, 0),
                 .to = (size_t)option_whole(L, table, "to", 0, 0),
                 .count = (size_t)option_whole(L, table, "count", 1, 1),
                 .stored = option_scalar(L, table, "stored"),
                 .wanted = option_scalar(L, table, "wanted"),
                 .boolean = option_flag(L, table, "boolean", false),
                 .swapped = option_flag(L, table, "swapped", false)};
    if (!lies_within(move.from, move.count, move.stored, record_size) ||
        !lies_within(move.to, move.count, move.wanted, element_size))
        raise_misuse(L, "a move leaves its record or its element");
    return move;
}

/* decode(array, file, moves, record size, column_major); lua/hmem/device/dtype.lua plans the moves.
 */
static int decode(lua_State *L) {
    luaL_checktype(L, 3, LUA_TTABLE);
    Encoding encoding = {.record_size = (size_t)check_whole(L, 4, "a record's size", 1, MAX_SIZE),
                         .move_count = lua_rawlen(L, 3),
                         .column_major = lua_toboolean(L, 5)};
    Move *moves = push_bytes(L, encoding.move_count * sizeof *moves);
    size_t element_size = check_array(L, 1)->type->size;
    for (size_t i = 0; i < encoding.move_count; i++) {
        lua_rawgeti(L, 3, (lua_Integer)i + 1);
        moves[i] = check_move(L, lua_gettop(L), encoding.record_size, element_size);
        lua_pop(L, 1);
    }
    encoding.moves = moves;
    const luaL_Stream *stream = luaL_checkudata(L, 2, LUA_FILEHANDLE);
    if (!stream->closef)
        raise_misuse(L, "decoding needs an open file");
    Error error;
    require_ok(L, decode_file(check_array(L, 1), stream->f, &encoding, &error), &error);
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
