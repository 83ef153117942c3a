/* destination:copy_rect(source, { to =, from =, shape =, queue =, after = }) */
#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/queue.h"
#include "core/rectangle.h"

/* Reads the option `key`, a list with a number from `least` to `room[axis]` for each axis. It
 * stores each number minus `least`, which turns Lua's indices from 1 into offsets from 0. */
static void read_list(lua_State *L, const char *key, size_t rank, lua_Integer least,
                      const size_t *room, size_t *values) {
    if (push_option(L, 3, key)) {
        if (!lua_istable(L, -1) || lua_rawlen(L, -1) != rank)
            raise_misuse(L, "`%s` must be a list of %zu numbers, as the arrays' shapes are", key,
                         rank);
        for (size_t axis = 0; axis < rank; axis++) {
            lua_rawgeti(L, -1, (lua_Integer)axis + 1);
            values[axis] =
                (size_t)(check_whole(L, -1, key, least, (lua_Integer)room[axis]) - least);
            lua_pop(L, 1);
        }
    }
    lua_pop(L, 1);
}

static void read_block(lua_State *L, Rectangle *block) {
    const Array *to = block->to, *from = block->from;
    size_t rank = to->rank, room[MAX_RECTANGLE_RANK] = {0};
    read_list(L, "to", rank, 1, to->shape, block->to_corner);
    read_list(L, "from", rank, 1, from->shape, block->from_corner);
    for (size_t axis = 0; axis < rank; axis++) {
        size_t in_to = to->shape[axis] - block->to_corner[axis];
        size_t in_from = from->shape[axis] - block->from_corner[axis];
        block->shape[axis] = room[axis] = in_to < in_from ? in_to : in_from;
    }
    read_list(L, "shape", rank, 0, room, block->shape);
}

int array_copy_rectangle(lua_State *L) {
    static const char *const keys[] = {"queue", "after", "to", "from", "shape", NULL};
    check_array(L, 1);
    Event **event = array_begin_transfer(L, keys);
    Rectangle block = {.to = check_array(L, 1), .from = check_array(L, 2)};
    Device *device = block.to->memory->object.device;
    size_t rank = block.to->rank;
    require_same_device(L, block.from->memory, device, "the source");
    if (!type_equals(block.to->type, block.from->type))
        raise_misuse(L, "cannot copy %s to %s", block.from->type->name, block.to->type->name);
    if (rank != block.from->rank || rank < 2 || rank > MAX_RECTANGLE_RANK)
        raise_misuse(L, "both arrays must have 2 dimensions, or both 3, not %zu and %zu", rank,
                     block.from->rank);
    read_block(L, &block);
    Error error;
    OrderOptions storage;
    const Order *order = check_order(L, 3, device, &storage);
    require_ok(L, rectangle_copy(&block, order, event, &error), &error);
    return array_end_transfer(L, event);
}
