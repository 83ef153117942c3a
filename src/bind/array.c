#include "bind/array.h"

#include "bind/arguments.h"
#include "bind/device.h"
#include "bind/type.h"
#include "core/accessor.h"
#include "core/device.h"

#include <string.h>

const Array *check_array(lua_State *L, int index) {
    handle_object(L, index, &array_class);
    return &((ArrayHandle *)lua_touserdata(L, index))->array;
}

Home array_home(const Array *array) {
    MemoryApi api = array->memory->kind->api;
    uintptr_t base = api == API_SVM || api == API_USM ? (uintptr_t)array->memory->pointer : 0;
    return (Home){base, array->type->size, array->count};
}

static void check_shape(lua_State *L, int index, Array *array) {
    bool listed = lua_istable(L, index);
    array->rank = listed ? lua_rawlen(L, index) : 1;
    if (array->rank > MAX_RANK)
        raise_misuse(L, "an array has at most %d dimensions", MAX_RANK);
    lua_pushnil(L);
    if (array->rank == 0 && lua_next(L, index))
        raise_misuse(L, "a shape is a list of sizes, such as { 32, 32 }");
    lua_pop(L, array->rank == 0 ? 0 : 1);
    array->count = 1;
    for (size_t axis = 0; axis < array->rank; axis++) {
        if (listed)
            lua_rawgeti(L, index, (lua_Integer)axis + 1);
        else
            lua_pushvalue(L, index);
        array->shape[axis] = check_size(L, -1, "the size");
        lua_pop(L, 1);
        if (__builtin_mul_overflow(array->count, array->shape[axis], &array->count) ||
            array->count > MAX_SIZE / array->type->size)
            raise_misuse(L, "the size is too large: an array has at most 2^48 bytes");
    }
}

ArrayHandle *array_new(lua_State *L, int parent, int type, int shape) {
    return array_new_of(L, &array_class, parent, type, shape);
}

ArrayHandle *array_new_of(lua_State *L, const Class *class, int parent, int type, int shape) {
    ArrayHandle *handle = handle_new(L, class, parent);
    handle->array.type = class_check(L, type, &type_class);
    lua_pushvalue(L, type);
    lua_setiuservalue(L, -2, HANDLE_EXTRA);
    check_shape(L, shape, &handle->array);
    return handle;
}

void array_adopt(lua_State *L, ArrayHandle *handle, Memory *memory, const Error *error) {
    require_ok(L, memory, error);
    handle->handle.object = handle->array.memory = memory;
    handle->kind = memory->kind;
    memory->element_bytes = handle->array.type->size;
}

static const MemoryKind *check_kind(lua_State *L, int index) {
    enum { MOST_KINDS = 32 };
    const char *names[MOST_KINDS + 1] = {NULL};
    for (size_t i = 0; i < MOST_KINDS && memory_kinds[i].name; i++)
        names[i] = memory_kinds[i].name;
    return &memory_kinds[lua_isnil(L, index) ? 0
                                             : check_choice(L, index, "the memory kind", names)];
}

static int do_nothing(lua_State *L) {
    (void)L;
    return 0;
}

static Device *collect_arrays(lua_State *L) {
    Error error;
    require_ok(L, events_finish(handle_object(L, 1, &device_class), NULL, &error), &error);
    /* Lua skips a finalizer if it has no memory for the call, and the array would then leak.
     * Making one call now leaves Lua a spare call frame for that. */
    luaL_checkstack(L, 2 * LUA_MINSTACK, "not enough memory");
    lua_pushcfunction(L, do_nothing);
    lua_call(L, 0, 0);
    lua_gc(L, LUA_GCCOLLECT);
    return handle_object(L, 1, &device_class);
}

/* To the collector an array is a few hundred bytes, however large it is. Dropped arrays could
 * pile up, so a collection is forced whenever the allocated bytes have doubled. */
void array_pace_collector(lua_State *L, size_t bytes) {
    const size_t slack = (size_t)1 << 30;
    State *state = state_of(L);
    const Device *device = handle_object(L, 1, &device_class);
    if (device->allocated_bytes < state->collect_above + slack)
        return;
    lua_gc(L, LUA_GCCOLLECT);
    device = handle_object(L, 1, &device_class);
    state->collect_above = 2 * (device->allocated_bytes + bytes);
}

int array_create(lua_State *L) {
    lua_settop(L, 4);
    handle_object(L, 1, &device_class);
    const Type *type = check_type(L, 2, 1);
    const MemoryKind *kind = check_kind(L, 4);
    ArrayHandle *handle = array_new(L, 1, 2, 3);
    size_t bytes = handle->array.count * type->size;
    array_pace_collector(L, bytes);
    Error error;
    Memory *memory = memory_create(handle_object(L, 1, &device_class), kind, bytes, &error);
    if (!memory && error.kind == ERROR_MEMORY)
        memory = memory_create(collect_arrays(L), kind, bytes, &error);
    array_adopt(L, handle, memory, &error);
    return 1;
}

static void push_shape(lua_State *L, const Array *array) {
    lua_createtable(L, (int)array->rank, 0);
    for (size_t axis = 0; axis < array->rank; axis++) {
        lua_pushinteger(L, (lua_Integer)array->shape[axis]);
        lua_rawseti(L, -2, (lua_Integer)axis + 1);
    }
}

int array_create_accessor(lua_State *L) {
    lua_settop(L, 2);
    class_check(L, 1, &device_class);
    push_shape(L, check_array(L, 2));
    lua_getiuservalue(L, 2, HANDLE_EXTRA);
    ArrayHandle *handle = array_new(L, 1, 4, 3);
    Memory *host = check_array(L, 2)->memory;
    require_same_device(L, host, handle_object(L, 1, &device_class), "the array");
    Error error;
    array_adopt(L, handle, accessor_wrap(host, &error), &error);
    return 1;
}

/* array:slice(first, count) */
static int array_slice(lua_State *L) {
    lua_settop(L, 3);
    Extent extent = check_extent(L, 2, 3, check_array(L, 1)->count);
    lua_getiuservalue(L, 1, HANDLE_EXTRA);
    lua_pushinteger(L, (lua_Integer)extent.count);
    ArrayHandle *handle = array_new(L, 1, 4, 5);
    size_t size = handle->array.type->size;
    Error error;
    array_adopt(
        L, handle,
        memory_slice(check_array(L, 1)->memory, extent.start * size, extent.count * size, &error),
        &error);
    return 1;
}

/* array:as(type, shape): the same bytes as another type or shape. */
static int array_as(lua_State *L) {
    lua_settop(L, 3);
    size_t bytes = check_array(L, 1)->memory->bytes;
    lua_getiuservalue(L, 1, HANDLE_DEVICE);
    const Type *type = check_type(L, 2, 4);
    if (lua_isnil(L, 3)) {
        lua_pushinteger(L, (lua_Integer)(bytes / type->size));
        lua_replace(L, 3);
    }
    ArrayHandle *handle = array_new(L, 1, 2, 3);
    if (handle->array.count * type->size != bytes)
        raise_misuse(L, "%zu %s are not the array's %zu bytes", handle->array.count, type->name,
                     bytes);
    Error error;
    array_adopt(L, handle, memory_slice(check_array(L, 1)->memory, 0, bytes, &error), &error);
    return 1;
}

static int array_index(lua_State *L) {
    const ArrayHandle *handle = lua_touserdata(L, 1);
    const Array *array = &handle->array;
    if (lua_type(L, 2) == LUA_TNUMBER)
        raise_misuse(L, "an array cannot be indexed; use read, or the view that map returns");
    const char *key = handle->kind && lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
    size_t bytes = handle->kind ? array->count * array->type->size : 0;
    if (strcmp(key, "bytes") == 0)
        lua_pushinteger(L, (lua_Integer)bytes);
    else if (strcmp(key, "shape") == 0)
        push_shape(L, array);
    else if (strcmp(key, "memory") == 0)
        lua_pushstring(L, handle->kind->name);
    else if (strcmp(key, "type") == 0)
        lua_pushstring(L, array->type->name);
    else if (strcmp(key, "element") == 0)
        lua_getiuservalue(L, 1, HANDLE_EXTRA);
    else
        lua_pushnil(L);
    return 1;
}

static int array_assign(lua_State *L) {
    raise_misuse(L, "an array cannot be assigned to; use write, or the view that map returns");
}

static int array_length(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)check_array(L, 1)->count);
    return 1;
}

static const luaL_Reg methods[] = {
    {"write", array_write},
    {"read", array_read},
    {"tobytes", array_tobytes},
    {"fill", array_fill},
    {"copy", array_copy},
    {"copy_rect", array_copy_rectangle},
    {"prefetch", array_prefetch},
    {"advise", array_advise},
    {"random", array_random},
    {"summary", array_summary},
    {"slice", array_slice},
    {"as", array_as},
    {NULL, NULL},
};

static const luaL_Reg metamethods[] = {
    {"__len", array_length}, {"__newindex", array_assign}, {NULL, NULL}};

const Class array_class = {.name = "array",
                           .size = sizeof(ArrayHandle),
                           .methods = methods,
                           .metamethods = metamethods,
                           .index = array_index};
