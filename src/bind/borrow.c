#include "bind/borrow.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/device.h"
#include "bind/type.h"
#include "core/device_open.h"

static void *check_pointer(lua_State *L, int index, const char *what) {
    if (!lua_islightuserdata(L, index))
        raise_misuse(L, "%s is NULL", what);
    return lua_touserdata(L, index);
}

/* queue(cl_command_queue) -> device */
static int borrow_queue(lua_State *L) {
    cl_command_queue queue = check_pointer(L, 1, "the queue");
    Error error;
    Handle *handle = class_new(L, &device_class, 0);
    device_adopt(L, handle, device_borrow_queue(&state_of(L)->runtime, queue, &error), &error);
    return 1;
}

/* context(cl_context, cl_device_id) -> device */
static int borrow_context(lua_State *L) {
    cl_context context = check_pointer(L, 1, "the context");
    cl_device_id id = check_pointer(L, 2, "the device");
    Error error;
    Handle *handle = class_new(L, &device_class, 0);
    device_adopt(L, handle, device_borrow_context(&state_of(L)->runtime, context, id, &error),
                 &error);
    return 1;
}

static const MemoryKind *check_pointer_kind(lua_State *L, int index) {
    const char *name = check_text(L, index, "the memory kind");
    const MemoryKind *kind = memory_kind_named(name);
    if (!kind || kind->api == API_BUFFER)
        raise_misuse(L, "a pointer is to \"host\" memory or a kind of SVM or USM, not \"%s\"",
                     name);
    return kind;
}

/* array(device, cl_mem or pointer, type, count, the pointer's memory kind) */
static int borrow_array(lua_State *L) {
    lua_settop(L, 5);
    void *storage = check_pointer(L, 2, "the memory");
    const Type *type = check_type(L, 3, 1);
    const MemoryKind *kind = lua_isnil(L, 5) ? NULL : check_pointer_kind(L, 5);
    ArrayHandle *handle = array_new(L, 1, 3, 4);
    size_t bytes = handle->array.count * type->size;
    Device *device = handle_object(L, 1, &device_class);
    Error error;
    array_adopt(L, handle,
                kind ? memory_borrow_pointer(device, kind, storage, bytes, &error)
                     : memory_borrow_buffer(device, storage, bytes, &error),
                &error);
    return 1;
}

/* drain(device): waits for the application's own commands too */
static int drain(lua_State *L) {
    const Device *device = handle_object(L, 1, &device_class);
    Error error;
    require_ok(L, events_finish_queue(device->queue, &error), &error);
    return 0;
}

void push_borrow_functions(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"queue", borrow_queue},
        {"context", borrow_context},
        {"array", borrow_array},
        {"drain", drain},
        {NULL, NULL},
    };
    lua_newtable(L);
    luaL_setfuncs(L, functions, 0);
}
