/* An OpenCL layer that fails calls, falsifies timestamps and counts references. Load it with
 * OPENCL_LAYERS; the same file is the Lua module that controls it. For one thread only. */
#include "calls.h"

#include <CL/cl_layer.h>
#include <lauxlib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Every OpenCL argument is an integer or a pointer, so on 64-bit Linux one signature can forward
 * them all: a callee ignores the words that it does not take. */
typedef void *Word;
#define WORDS(each)                                                                                \
    each(0), each(1), each(2), each(3), each(4), each(5), each(6), each(7), each(8), each(9),      \
        each(10), each(11), each(12), each(13)
#define PARAMETER(i) Word word##i
#define NAME(i) word##i
#define ELEMENT(i) words[i]
typedef intptr_t (*Function)(WORDS(PARAMETER));

typedef enum { PLAIN, WAIT, TIME, LOOK_UP, ENQUEUE, MAP, CREATE, ALLOCATE, RETAIN, RELEASE } Role;

typedef struct {
    const char *name;
    Role role;
    int place;
    Function next, wrapper;
} Call;

typedef enum { TRUE_TIMES, BACKWARDS, ZERO, ENDLESS } Falsehood;

static struct {
    bool loaded;
    lua_Integer references, calls;
    lua_Integer fail_at; /* the number of the call that fails, or 0 */
    cl_int status;
    bool lasting; /* the device is lost: all later calls fail too */
    const char *failed;
    Falsehood falsehood; /* of the next end time */
} layer;

static Function wrap_extension(const char *name, intptr_t address);

static bool must_fail(const Call *call) {
    if (call->role == RELEASE) /* no caller could do anything about it */
        return false;
    layer.calls++;
    bool fails = layer.calls == layer.fail_at || (layer.lasting && layer.failed);
    if (fails && !layer.failed)
        layer.failed = call->name;
    return fails;
}

static intptr_t fail(const Call *call, Word words[]) {
    bool last_unmap = strstr(call->name, "Unmap") && !words[call->place];
    if ((call->role == WAIT || last_unmap) &&
        layer.lasting) /* a lost device runs and holds nothing */
        call->next(WORDS(ELEMENT));
    if (call->role == CREATE || call->role == MAP) {
        *(cl_int *)words[call->place + (call->role == MAP)] = layer.status;
        return 0;
    }
    return call->role == ALLOCATE || call->role == LOOK_UP ? 0 : layer.status;
}

static void falsify(cl_profiling_info which, cl_ulong *time) {
    if (which != CL_PROFILING_COMMAND_END || !layer.falsehood)
        return;
    const cl_ulong hour = 3600000000000;
    *time = layer.falsehood == ZERO ? 0 : layer.falsehood == BACKWARDS ? *time / 2 : *time + hour;
    layer.falsehood = TRUE_TIMES;
}

static intptr_t intercept(const Call *call, Word words[]) {
    if (must_fail(call))
        return fail(call, words);
    intptr_t result = call->next(WORDS(ELEMENT));
    Role role = call->role;
    bool ok = role == CREATE || role == ALLOCATE || role == MAP ? result != 0 : (cl_int)result == 0;
    if (role == LOOK_UP && result)
        return (intptr_t)wrap_extension(words[call->place], result);
    if (role == TIME)
        falsify((cl_profiling_info)(uintptr_t)words[1], words[call->place]);
    else if (role == RELEASE)
        layer.references--;
    else if (role == CREATE || role == ALLOCATE || role == RETAIN)
        layer.references += ok;
    else if (role == ENQUEUE || role == MAP)
        layer.references += ok && words[call->place];
    return result;
}

#define DEFINE(name, role, place)                                                                  \
    static intptr_t wrap_##name(WORDS(PARAMETER));                                                 \
    static Call call_##name = {#name, role, place, NULL, wrap_##name};                             \
    static intptr_t wrap_##name(WORDS(PARAMETER)) {                                                \
        return intercept(&call_##name, (Word[]){WORDS(NAME)});                                     \
    }
CORE_CALLS(DEFINE)
EXTENSION_CALLS(DEFINE)

/* Puts the wrapper in the place of the function pointer at `entry`. */
static void interpose(Call *call, void *entry) {
    memcpy(&call->next, entry, sizeof call->next);
    memcpy(entry, &call->wrapper, sizeof call->wrapper);
}

static Function wrap_extension(const char *name, intptr_t address) {
#define ADDRESS(name, role, place) &call_##name,
    static Call *const calls[] = {EXTENSION_CALLS(ADDRESS)};
    Function function = NULL;
    memcpy(&function, &address, sizeof function);
    for (size_t i = 0; i < sizeof calls / sizeof(Call *); i++)
        if (strcmp(calls[i]->name, name) == 0)
            interpose(calls[i], &function);
    return function;
}

cl_int clGetLayerInfo(cl_layer_info which, size_t size, void *value, size_t *needed) {
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (which != CL_LAYER_API_VERSION || (value && size < sizeof version))
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, &version, sizeof version);
    if (needed)
        *needed = sizeof version;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *next, cl_uint *own_count,
                   const cl_icd_dispatch **own) {
    static cl_icd_dispatch dispatch;
    cl_uint room = sizeof dispatch / sizeof(Function);
    *own_count = count < room ? count : room;
    memcpy(&dispatch, next, *own_count * sizeof(Function));
#define INTERPOSE(name, role, place) interpose(&call_##name, &dispatch.name);
    CORE_CALLS(INTERPOSE)
    *own = &dispatch;
    layer.loaded = true;
    return CL_SUCCESS;
}

/* fail(n, lasting, status): counts calls from here, and fails the nth; 0 fails none */
static int start_failing(lua_State *L) {
    layer.fail_at = luaL_checkinteger(L, 1);
    layer.lasting = lua_toboolean(L, 2);
    layer.status = (cl_int)luaL_optinteger(L, 3, CL_OUT_OF_RESOURCES);
    layer.calls = 0;
    layer.failed = NULL;
    return 0;
}

/* stop() -> the number of calls, and the name of the first that failed */
static int stop_failing(lua_State *L) {
    layer.fail_at = 0;
    layer.lasting = false;
    lua_pushinteger(L, layer.calls);
    lua_pushstring(L, layer.failed);
    return 2;
}

/* falsify(how): spoils the next end time that is asked for */
static int falsify_next(lua_State *L) {
    static const char *const names[] = {"none", "backwards", "zero", "endless", NULL};
    layer.falsehood = (Falsehood)luaL_checkoption(L, 1, NULL, names);
    return 0;
}

/* crash(): the next launch aborts inside the driver's call */
static intptr_t abort_launch(WORDS(PARAMETER)) {
    (void)(Word[]){WORDS(NAME)};
    abort();
}

static int crash(lua_State *L) {
    (void)L;
    call_clEnqueueNDRangeKernel.next = abort_launch;
    return 0;
}

/* references() -> how many hmem holds to OpenCL objects; nothing if the loader has no layers */
static int references(lua_State *L) {
    lua_pushinteger(L, layer.references);
    return layer.loaded;
}

int luaopen_layer(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"fail", start_failing}, {"stop", stop_failing},     {"falsify", falsify_next},
        {"crash", crash},        {"references", references}, {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
