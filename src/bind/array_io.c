/* The methods that move an array's contents: to and from Lua, and between arrays. */
#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/event.h"
#include "bind/image.h"
#include "bind/queue.h"
#include "bind/view.h"
#include "core/transfer.h"

#include <limits.h>
#include <string.h>

/* Values are converted into `data` first, so a bad one leaves the array as it was. */
typedef struct {
    const Array *array;
    Home home;
    char *data;
    size_t first, stored;
} Staging;

static bool is_real_scalar(const Type *type) {
    return type->kind == TYPE_SCALAR && scalar_is_real(type->scalar);
}

/* The quick way for a list of reals. It stops before a block that has a bad value, and returns how
 * many values it has staged. */
static size_t stage_reals(lua_State *L, int list, size_t count, Staging *staging) {
    const Type *type = staging->array->type;
    double values[SCALAR_BLOCK];
    for (size_t done = 0; done < count; done += SCALAR_BLOCK) {
        size_t n = count - done < SCALAR_BLOCK ? count - done : SCALAR_BLOCK;
        for (size_t i = 0; i < n; i++) {
            bool is_number = lua_rawgeti(L, list, (lua_Integer)(done + i) + 1) == LUA_TNUMBER;
            values[i] = lua_tonumber(L, -1);
            lua_pop(L, 1);
            if (!is_number || !scalar_holds_real(type->scalar, values[i]))
                return done;
        }
        scalar_store_reals(type->scalar, staging->data + staging->stored * type->size, values, n);
        staging->stored += n;
    }
    return count;
}

static void stage_list(lua_State *L, int list, size_t count, Staging *staging) {
    const Type *type = staging->array->type;
    size_t staged = is_real_scalar(type) ? stage_reals(L, list, count, staging) : 0;
    for (size_t i = staged; i < count; i++, staging->stored++) {
        Site site = {NULL, "element", staging->first + staging->stored + 1};
        lua_rawgeti(L, list, (lua_Integer)i + 1);
        value_store(L, -1, type, staging->data + staging->stored * type->size, &staging->home,
                    &site);
        lua_pop(L, 1);
    }
}

static void stage_rows(lua_State *L, int rows, size_t axis, Staging *staging) {
    const Array *array = staging->array;
    size_t count = array->shape[axis];
    if (!lua_istable(L, rows) || lua_rawlen(L, rows) != count)
        raise_misuse(L, "nested rows must match the array's shape: dimension %zu has %zu entries",
                     axis + 1, count);
    if (axis + 1 == array->rank)
        stage_list(L, rows, count, staging);
    luaL_checkstack(L, 2, NULL);
    for (size_t i = 0; axis + 1 < array->rank && i < count; i++) {
        lua_rawgeti(L, rows, (lua_Integer)i + 1);
        stage_rows(L, lua_gettop(L), axis + 1, staging);
        lua_pop(L, 1);
    }
}

static bool holds_rows(lua_State *L, int values, const Array *array) {
    if (!lua_istable(L, values) || array->rank < 2 || array->type->kind != TYPE_SCALAR)
        return false;
    bool nested = lua_rawgeti(L, values, 1) == LUA_TTABLE;
    lua_pop(L, 1);
    return nested;
}

/* array:write(values or bytes, first) */
int array_write(lua_State *L) {
    lua_settop(L, 3);
    const Array *array = check_array(L, 1);
    size_t size = array->type->size;
    bool raw = lua_type(L, 2) == LUA_TSTRING, nested = holds_rows(L, 2, array);
    if (!raw && !lua_istable(L, 2))
        raise_misuse(L, "write takes a list of values or a string of bytes, not %s",
                     describe_value(L, 2));
    if (raw && lua_rawlen(L, 2) % size)
        raise_misuse(L, "%zu bytes are no whole number of %s", (size_t)lua_rawlen(L, 2),
                     array->type->name);
    size_t count = nested ? array->count : lua_rawlen(L, 2) / (raw ? size : 1);
    Extent room = check_extent(L, 3, 4, array->count);
    if (lua_isnil(L, 3) ? count != room.count : count > room.count)
        raise_misuse(L, "%zu values for %zu elements%s", count, room.count,
                     count < room.count ? "; to write a part, give the first index too" : "");

    Staging staging = {.array = array, .home = array_home(array), .first = room.start};
    staging.data = raw ? (char *)lua_tostring(L, 2) : push_bytes(L, count * size);
    if (nested)
        stage_rows(L, 2, 0, &staging);
    else if (!raw)
        stage_list(L, 2, count, &staging);
    Error error;
    require_ok(L,
               transfer_write(check_array(L, 1)->memory, room.start * size, count * size,
                              staging.data, &error),
               &error);
    lua_settop(L, 1);
    return 1;
}

static void read_into(lua_State *L, Extent extent, void *data) {
    const Array *array = check_array(L, 1);
    size_t size = array->type->size;
    Error error;
    require_ok(L,
               transfer_read(array->memory, extent.start * size, extent.count * size, data, &error),
               &error);
}

/* The quick way to fill the list on top of the stack with reals. */
static void list_reals(lua_State *L, const Type *type, const char *data, size_t count) {
    double values[SCALAR_BLOCK];
    for (size_t done = 0; done < count; done += SCALAR_BLOCK) {
        size_t n = count - done < SCALAR_BLOCK ? count - done : SCALAR_BLOCK;
        scalar_load_reals(type->scalar, data + done * type->size, values, n);
        for (size_t i = 0; i < n; i++) {
            lua_pushnumber(L, values[i]);
            lua_rawseti(L, -2, (lua_Integer)(done + i) + 1);
        }
    }
}

/* array:read(first, count) */
int array_read(lua_State *L) {
    const Array *array = check_array(L, 1);
    const Type *type = array->type;
    Home home = array_home(array);
    Extent extent = check_extent(L, 2, 3, array->count);
    if (extent.count > INT_MAX / 8)
        raise_misuse(L, "%zu elements are too many for a Lua table; read a part, or use matches",
                     extent.count);
    char *data = push_bytes(L, extent.count * type->size);
    read_into(L, extent, data);
    lua_createtable(L, (int)extent.count, 0);
    if (is_real_scalar(type)) {
        list_reals(L, type, data, extent.count);
        return 1;
    }
    for (size_t i = 0; i < extent.count; i++) {
        value_push(L, type, data + i * type->size, &home);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* array:tobytes(first, count) */
int array_tobytes(lua_State *L) {
    const Array *array = check_array(L, 1);
    Extent extent = check_extent(L, 2, 3, array->count);
    size_t bytes = extent.count * array->type->size;
    luaL_Buffer buffer;
    read_into(L, extent, luaL_buffinitsize(L, &buffer, bytes));
    luaL_pushresultsize(&buffer, bytes);
    return 1;
}

Event **array_begin_transfer(lua_State *L, const char *const keys[]) {
    lua_settop(L, 3);
    check_options(L, 3, keys);
    return lua_istable(L, 3) ? event_new(L, 1) : NULL;
}

int array_end_transfer(lua_State *L, Event **event) {
    lua_pushvalue(L, 1);
    if (event)
        lua_pushvalue(L, 4);
    return event ? 2 : 1;
}

static const char *const order_keys[] = {"queue", "after", NULL};

typedef struct {
    lua_State *L;
    char *element;
} Broadcast;

static bool broadcast_run(void *context, size_t offset, Scalar scalar, size_t count) {
    const Broadcast *broadcast = context;
    const Type lane = {.kind = TYPE_SCALAR, .scalar = scalar};
    for (size_t i = 0; i < count; i++)
        value_store(broadcast->L, 2, &lane, broadcast->element + offset + i * scalars[scalar].size,
                    NULL, &(Site){NULL, "the fill value", 0});
    return true;
}

/* array:fill(element or number, options) */
int array_fill(lua_State *L) {
    const Array *array = check_array(L, 1);
    const Type *type = array->type;
    Home home = array_home(array);
    Event **event = array_begin_transfer(L, order_keys);
    char *element = push_bytes(L, type->size);
    if (lua_type(L, 2) == LUA_TNUMBER)
        type_each_run(type, 0, 1, broadcast_run, &(Broadcast){L, element});
    else
        value_store(L, 2, type, element, &home, &(Site){NULL, "the fill value", 0});
    Error error;
    OrderOptions storage;
    Memory *memory = check_array(L, 1)->memory;
    const Order *order = check_order(L, 3, memory->object.device, &storage);
    require_ok(L, transfer_fill(memory, element, type->size, order, event, &error), &error);
    return array_end_transfer(L, event);
}

/* An array or a view, as one end of a copy. */
typedef struct {
    Place place;
    const Type *type;
    size_t count;
} End;

static End check_end(lua_State *L, int index, Access access, const char *first_key) {
    End end;
    if (class_test(L, index, &view_class)) {
        const View *view = check_view(L, index, access);
        Mapping *mapping = view->handle.object;
        mapping->lent = true;
        end = (End){{mapping->memory, mapping->offset, mapping->data}, view->type, view->count};
    } else {
        const Array *array = check_array(L, index);
        end = (End){{array->memory, 0, NULL}, array->type, array->count};
    }
    if (push_option(L, 3, first_key)) {
        size_t start = (size_t)check_whole(L, -1, first_key, 1, (lua_Integer)end.count) - 1;
        end.count -= start;
        end.place.offset += start * end.type->size;
        if (end.place.host)
            end.place.host = (char *)end.place.host + start * end.type->size;
    }
    lua_pop(L, 1);
    return end;
}

/* destination:copy(source, options) */
int array_copy(lua_State *L) {
    static const char *const keys[] = {"queue", "after", "to", "from", "count", NULL};
    lua_settop(L, 3);
    if (class_test(L, 2, &image_class))
        return image_copy(L);
    if (!class_test(L, 1, &view_class))
        class_check(L, 1, &array_class);
    Event **event = array_begin_transfer(L, keys);
    End to = check_end(L, 1, ACCESS_WRITE, "to"), from = check_end(L, 2, ACCESS_READ, "from");
    Device *device = to.place.memory->object.device;
    require_same_device(L, from.place.memory, device, "the source");
    if (!type_equals(to.type, from.type))
        raise_misuse(L, "cannot copy %s to %s", from.type->name, to.type->name);
    size_t count = from.count;
    if (push_option(L, 3, "count"))
        count = (size_t)check_whole(L, -1, "count", 0,
                                    (lua_Integer)(to.count < count ? to.count : count));
    else if (to.count != count)
        raise_misuse(L, "cannot copy %zu elements to %zu; to copy a part, give `count`", count,
                     to.count);
    Error error;
    OrderOptions storage;
    const Order *order = check_order(L, 3, device, &storage);
    require_ok(L, transfer_copy(to.place, from.place, count * to.type->size, order, event, &error),
               &error);
    return array_end_transfer(L, event);
}

/* array:prefetch("device" or "host", options) */
int array_prefetch(lua_State *L) {
    static const char *const sides[] = {"device", "host", NULL};
    check_array(L, 1);
    Event **event = array_begin_transfer(L, order_keys);
    bool to_host = !lua_isnil(L, 2) && check_choice(L, 2, "the side", sides) == 1;
    Error error;
    OrderOptions storage;
    Memory *memory = check_array(L, 1)->memory;
    const Order *order = check_order(L, 3, memory->object.device, &storage);
    require_ok(L, transfer_prefetch(memory, to_host, order, event, &error), &error);
    return array_end_transfer(L, event);
}

/* array:advise(advice, options) */
int array_advise(lua_State *L) {
    check_array(L, 1);
    Event **event = array_begin_transfer(L, order_keys);
    cl_uint advice = (cl_uint)check_whole(L, 2, "the advice", 0, UINT32_MAX);
    Error error;
    OrderOptions storage;
    Memory *memory = check_array(L, 1)->memory;
    const Order *order = check_order(L, 3, memory->object.device, &storage);
    require_ok(L, transfer_advise(memory, advice, order, event, &error), &error);
    return array_end_transfer(L, event);
}
