/* A program's extra user value is a table for the Lua side: its source, log, kernels and types. */
#include "bind/program.h"

#include "bind/arguments.h"
#include "bind/device.h"
#include "bind/value.h"
#include "core/program.h"

const char *const space_names[] = {"private", "global", "constant", "local", NULL};

/* build_program(device, code, options, form) -> program; or nil and the log */
static int build_program(lua_State *L) {
    static const char *const forms[] = {"source", "spirv", "binary", NULL};
    class_check(L, 1, &device_class);
    ProgramCode code = {.form = (CodeForm)luaL_checkoption(L, 4, "source", forms)};
    code.bytes = code.form == CODE_SOURCE ? check_text(L, 2, "the source") : luaL_checkstring(L, 2);
    code.length = lua_rawlen(L, 2);
    const char *options = check_text(L, 3, "options");
    Handle *handle = handle_new(L, &program_class, 1);
    Error error;
    Program *program = program_build(handle_object(L, 1, &device_class), code, options, &error);
    handle->object = program;
    require_ok(L, program, &error);
    if (!program->built) {
        lua_pushnil(L);
        lua_pushstring(L, program->log);
        require_ok(L, handle_close(handle, &error), &error);
        return 2;
    }
    lua_newtable(L);
    set_string(L, "log", program->log);
    set_string(L, "kernel_names", program->kernel_names);
    lua_setiuservalue(L, -2, HANDLE_EXTRA);
    return 1;
}

/* share_program(program) -> another handle, which closes on its own */
static int share_program(lua_State *L) {
    class_check(L, 1, &program_class);
    Handle *handle = handle_new(L, &program_class, 1);
    handle->object = object_retain(handle_object(L, 1, &program_class));
    lua_getiuservalue(L, 1, HANDLE_EXTRA);
    lua_setiuservalue(L, -2, HANDLE_EXTRA);
    return 1;
}

/* program_binary(program) -> string */
static int program_binary(lua_State *L) {
    Error error;
    size_t size = 0;
    require_ok(L, program_binary_size(handle_object(L, 1, &program_class), &size, &error), &error);
    luaL_Buffer buffer;
    char *binary = luaL_buffinitsize(L, &buffer, size);
    require_ok(L, program_read_binary(handle_object(L, 1, &program_class), binary, &error), &error);
    luaL_pushresultsize(&buffer, size);
    return 1;
}

static void push_reported(lua_State *L, const ReportedParameter *parameter) {
    lua_createtable(L, 0, 5);
    set_string(L, "name", parameter->name);
    set_string(L, "type", parameter->type_name);
    set_string(L, "space", space_names[parameter->space]);
    set_boolean(L, "const", parameter->qualifiers & CL_KERNEL_ARG_TYPE_CONST);
    set_boolean(L, "pipe", parameter->qualifiers & CL_KERNEL_ARG_TYPE_PIPE);
    if (parameter->access == CL_KERNEL_ARG_ACCESS_READ_ONLY)
        set_string(L, "access", "read_only");
    else if (parameter->access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY)
        set_string(L, "access", "write_only");
    else if (parameter->access == CL_KERNEL_ARG_ACCESS_READ_WRITE)
        set_string(L, "access", "read_write");
}

/* reported_parameters(program, kernel's name) -> the list, in the driver's own words */
static int reported_parameters(lua_State *L) {
    const char *kernel = check_text(L, 2, "the kernel's name");
    ReportedParameter *list = NULL;
    size_t room = 0, count = 16; /* a guess: a longer list is asked for twice */
    while (count > room) {
        room = count;
        list = push_bytes(L, room * sizeof *list);
        Error error;
        const Program *program = handle_object(L, 1, &program_class);
        require_ok(L, program_report_parameters(program, kernel, list, room, &count, &error),
                   &error);
    }
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        push_reported(L, &list[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* spirv_versions(device) -> string */
static int spirv_versions(lua_State *L) {
    char versions[1024];
    Error error;
    const Device *device = handle_object(L, 1, &device_class);
    require_ok(L, program_spirv_versions(device, versions, sizeof versions, &error), &error);
    lua_pushstring(L, versions);
    return 1;
}

static int program_details(lua_State *L) {
    handle_object(L, 1, &program_class);
    lua_getiuservalue(L, 1, HANDLE_EXTRA);
    return 1;
}

const Class program_class = {.name = "program", .size = sizeof(Handle)};

void open_program(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"build_program", build_program},
        {"share_program", share_program},
        {"program_binary", program_binary},
        {"program_details", program_details},
        {"reported_parameters", reported_parameters},
        {"spirv_versions", spirv_versions},
        {NULL, NULL},
    };
    class_open(L, &program_class);
    luaL_setfuncs(L, functions, 0);
}
