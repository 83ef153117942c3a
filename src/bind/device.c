/* A device's user values are its facts, and a table of handles that it closes along with itself. */
#include "bind/device.h"

#include "bind/arguments.h"
#include "core/device_open.h"
#include "core/event.h"
#include "core/memory_kind.h"

enum { DEVICE_FACTS = 1, DEVICE_OWNED = 2 };

static const char *type_name(cl_device_type type) {
    if (type & CL_DEVICE_TYPE_GPU)
        return "gpu";
    return type & CL_DEVICE_TYPE_CPU ? "cpu" : "accelerator";
}

static void push_memory_kinds(lua_State *L, const DeviceFacts *facts) {
    lua_newtable(L);
    for (const MemoryKind *kind = memory_kinds; kind->name; kind++)
        if (kind->api != API_HOST && !kind->lacks(facts)) {
            lua_pushstring(L, kind->name);
            lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
        }
}

static void push_facts(lua_State *L, const DeviceFacts *facts) {
    lua_newtable(L);
    set_string(L, "name", facts->name);
    set_string(L, "board", facts->board);
    set_string(L, "vendor", facts->vendor);
    set_integer(L, "vendor_id", facts->vendor_id);
    set_string(L, "platform", facts->platform);
    set_string(L, "driver", facts->driver);
    set_string(L, "version", facts->version);
    set_string(L, "c_version", facts->c_version);
    set_string(L, "extensions", facts->extensions);
    set_string(L, "type", type_name(facts->type));
    set_integer(L, "opencl", (uint64_t)facts->opencl);
    set_integer(L, "compute_units", facts->compute_units);
    set_integer(L, "clock_mhz", facts->clock_mhz);
    set_integer(L, "float_width", facts->float_width);
    set_integer(L, "double_width", facts->double_width);
    set_integer(L, "max_group", facts->max_group);
    set_integer(L, "global_bytes", facts->global_bytes);
    set_integer(L, "max_allocation", facts->max_allocation);
    set_integer(L, "cache_bytes", facts->cache_bytes);
    set_integer(L, "cache_line", facts->cache_line);
    set_integer(L, "local_bytes", facts->local_bytes);
    set_integer(L, "constant_bytes", facts->constant_bytes);
    set_integer(L, "alignment", facts->alignment_bits / 8);
    set_integer(L, "timer_resolution", facts->timer_resolution);
    if (facts->execution_units)
        set_integer(L, "execution_units", facts->execution_units);
    if (facts->nvidia_major)
        set_integer(L, "compute_capability", 10 * facts->nvidia_major + facts->nvidia_minor);
    set_boolean(L, "unified_memory", facts->unified_memory);
    set_boolean(L, "images", facts->images);
    set_boolean(L, "out_of_order",
                facts->queue_properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    set_boolean(L, "device_enqueue", facts->device_queue_properties != 0);
    push_memory_kinds(L, facts);
    lua_setfield(L, -2, "memory_kinds");
}

void device_adopt(lua_State *L, Handle *handle, Device *device, const Error *error) {
    require_ok(L, device, error);
    handle->object = device;
    push_facts(L, &device->facts);
    lua_setiuservalue(L, -2, DEVICE_FACTS);
    lua_newtable(L);
    lua_setiuservalue(L, -2, DEVICE_OWNED);
}

/* list_devices() -> the facts of each, or the reason why it gives none */
static int list_devices(lua_State *L) {
    Error error;
    cl_device_id ids[MAX_DEVICES];
    size_t count = 0;
    require_ok(L, platform_list_devices(ids, &count, &error), &error);
    DeviceFacts *facts = lua_newuserdatauv(L, sizeof *facts, 0);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        if (platform_describe(ids[i], facts, &error))
            push_facts(L, facts);
        else
            lua_pushstring(L, error.message);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* open_device(place in that list) */
static int open_listed_device(lua_State *L) {
    Error error;
    cl_device_id ids[MAX_DEVICES];
    size_t count = 0;
    require_ok(L, platform_list_devices(ids, &count, &error), &error);
    cl_device_id id = ids[check_whole(L, 1, "the device", 1, (lua_Integer)count) - 1];
    Handle *handle = class_new(L, &device_class, 0);
    device_adopt(L, handle, device_open(&state_of(L)->runtime, id, &error), &error);
    return 1;
}

static int push_user_value(lua_State *L, int which) {
    class_check(L, 1, &device_class);
    lua_getiuservalue(L, 1, which);
    return 1;
}

static int device_facts(lua_State *L) {
    return push_user_value(L, DEVICE_FACTS);
}

static int device_owned(lua_State *L) {
    handle_object(L, 1, &device_class);
    return push_user_value(L, DEVICE_OWNED);
}

static int device_index(lua_State *L) {
    if (lua_getiuservalue(L, 1, DEVICE_FACTS) == LUA_TTABLE) {
        lua_pushvalue(L, 2);
        lua_rawget(L, -2);
    }
    return 1;
}

static int device_finish(lua_State *L) {
    Error error;
    require_ok(L, events_finish(handle_object(L, 1, &device_class), NULL, &error), &error);
    return 0;
}

static int device_close(lua_State *L) {
    Error error;
    bool ok = handle_close(class_check(L, 1, &device_class), &error);
    if (lua_getiuservalue(L, 1, DEVICE_OWNED) == LUA_TTABLE) {
        for (lua_pushnil(L); lua_next(L, -2);) {
            lua_getfield(L, -1, "close");
            lua_insert(L, -2);
            lua_call(L, 1, 0);
        }
    }
    require_ok(L, ok, &error);
    return 0;
}

static const luaL_Reg methods[] = {
    {"finish", device_finish},
    {"close", device_close},
    {NULL, NULL},
};

const Class device_class = {.name = "device",
                            .size = sizeof(Handle),
                            .methods = methods,
                            .index = device_index,
                            .is_device = true};

void open_device(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"list_devices", list_devices},
        {"open_device", open_listed_device},
        {"device_facts", device_facts},
        {"device_owned", device_owned},
        {NULL, NULL},
    };
    class_open(L, &device_class);
    luaL_setfuncs(L, functions, 0);
    lua_newtable(L);
    for (const MemoryKind *kind = memory_kinds; kind->name; kind++) {
        lua_pushstring(L, kind->name);
        lua_rawseti(L, -2, kind - memory_kinds + 1);
    }
    lua_setfield(L, -2, "memory_kinds");
}
