/* The embedding API. Each function is one protected call of a method in lua/hmem/embed.lua. */
#include "hmem.h"

#include "bind/borrow.h"
#include "bind/device.h"
#include "core/device.h"
#include "core/queue.h"
#include "gemm/bind.h"
#include "gemm/blas.h"
#include "gemm/plans.h"
#include "location.h"

#include <locale.h>
#include <lualib.h>
#include <math.h>
#include <stdlib.h>

struct hmem_host {
    lua_State *L; /* its own state, or a thread of the application's, whose stack is left alone */
    int anchor;   /* the registry's reference to that thread; LUA_NOREF in its own state */
    Runtime *runtime; /* NULL if hmem could not be loaded */
    locale_t c_locale;
    const char *error;
    Plans *plans;        /* for matrix products; closed when the device changes */
    Error product_error; /* what `error` points to after one of them fails in C */
    bool busy;           /* a script may call the application, which must not call back */
};

/* What lies on the host's stack between calls. */
enum { SLOT_SELF = 1, SLOT_ERROR, SLOT_RESULT };

enum { MAX_PATH = 512 };

static void load_core(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, "hmem.core") == LUA_TNIL)
        extend_search_path(L);
    else if (lua_rawgetp(L, LUA_REGISTRYINDEX, &device_class) == LUA_TNIL)
        luaL_error(L, "the state has loaded another copy of hmem; attach before require \"hmem\"");
    luaL_requiref(L, "hmem.core", luaopen_hmem_core, false);
}

static void push_module(lua_State *L, const char *name) {
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
}

int luaopen_hmem(lua_State *L) {
    load_core(L);
    push_module(L, "hmem.init"); /* not "hmem", whose loader this function may be */
    return 1;
}

/* lua_pcall, in the C locale. */
static bool protect(hmem_host *host, int arguments, int results) {
    /* Under a decimal comma, Lua would write 2,5 into CSV. This holds for one thread and call. */
    locale_t outer = uselocale(host->c_locale);
    host->busy = true;
    bool ok = lua_pcall(host->L, arguments, results, 0) == LUA_OK;
    host->busy = false;
    uselocale(outer);
    return ok;
}

static void take_error(hmem_host *host) {
    lua_State *L = host->L;
    lua_replace(L, SLOT_ERROR);
    host->error = lua_isnil(L, SLOT_ERROR)                 ? NULL
                  : lua_type(L, SLOT_ERROR) == LUA_TSTRING ? lua_tostring(L, SLOT_ERROR)
                                                           : "the error is not a string";
}

/* prepare(host) -> the object whose methods do the work */
static int prepare(lua_State *L) {
    hmem_host *host = lua_touserdata(L, 1);
    if (host->anchor == LUA_NOREF)
        luaL_openlibs(L);
    load_core(L);
    push_module(L, "hmem.embed");
    push_borrow_functions(L);
    lua_pushcfunction(L, plan_request);
    lua_setfield(L, -2, "plan_request");
    lua_call(L, 1, 1);
    host->runtime = &state_of(L)->runtime;
    return 1;
}

/* A host that cannot load hmem is still returned, as only it can tell why. */
static hmem_host *create(lua_State *L, int anchor) {
    hmem_host *host = calloc(1, sizeof *host);
    if (!host)
        return NULL;
    *host = (hmem_host){.L = L, .anchor = anchor, .c_locale = newlocale(LC_ALL_MASK, "C", NULL)};
    lua_settop(L, SLOT_ERROR);
    lua_pushcfunction(L, prepare);
    lua_pushlightuserdata(L, host);
    if (protect(host, 1, 1))
        lua_replace(L, SLOT_SELF);
    else
        take_error(host);
    return host;
}

hmem_host *hmem_open(void) {
    lua_State *L = luaL_newstate();
    hmem_host *host = L ? create(L, LUA_NOREF) : NULL;
    if (L && !host)
        lua_close(L);
    return host;
}

/* -> a new thread, its reference */
static int anchor_thread(lua_State *L) {
    lua_newthread(L);
    lua_pushvalue(L, -1);
    lua_pushinteger(L, luaL_ref(L, LUA_REGISTRYINDEX));
    return 2;
}

hmem_host *hmem_attach(lua_State *L) {
    if (!L || !lua_checkstack(L, 3))
        return NULL;
    int top = lua_gettop(L);
    hmem_host *host = NULL;
    lua_pushcfunction(L, anchor_thread);
    if (lua_pcall(L, 0, 2, 0) == LUA_OK) {
        int anchor = (int)lua_tointeger(L, -1);
        host = create(lua_tothread(L, -2), anchor);
        if (!host)
            luaL_unref(L, LUA_REGISTRYINDEX, anchor);
    }
    lua_settop(L, top);
    return host;
}

/* One argument of a method. Pushing may raise an error, so it waits for the protected call. */
typedef struct {
    enum { END, TEXT, POINTER, COUNT, WORDS } kind;
    const void *pointer;
    size_t count; /* also the most words */
} Argument;

#define METHOD(name, ...) ((const Argument[]){{TEXT, name, 0}, __VA_ARGS__, {END, NULL, 0}})

static Argument text(const char *value) {
    return (Argument){TEXT, value, 0};
}

static Argument pointer(const void *value) {
    return (Argument){POINTER, value, 0};
}

static Argument number(size_t value) {
    return (Argument){COUNT, NULL, value};
}

static Argument words(const void *list, size_t most) {
    return (Argument){WORDS, list, list ? most : 0};
}

static void push_argument(lua_State *L, const Argument *argument) {
    if (argument->kind == WORDS) {
        const char *const *list = argument->pointer;
        lua_newtable(L);
        for (size_t i = 0; i < argument->count && list[i]; i++) {
            lua_pushstring(L, list[i]);
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        }
    } else if (argument->kind == COUNT) {
        lua_pushinteger(L, (lua_Integer)argument->count);
    } else if (argument->kind == POINTER && argument->pointer) {
        lua_pushlightuserdata(L, (void *)argument->pointer);
    } else {
        lua_pushstring(L, argument->pointer); /* nil for NULL */
    }
}

/* dispatch(self, method) -> self:call(name, ...), which is a status and a result or a message */
static int dispatch(lua_State *L) {
    const Argument *argument = lua_touserdata(L, 2);
    lua_settop(L, 1);
    lua_getfield(L, 1, "call");
    lua_insert(L, 1);
    for (; argument->kind != END; argument++)
        push_argument(L, argument);
    lua_call(L, lua_gettop(L) - 1, 2);
    return 2;
}

/* On success, the method's result is at SLOT_RESULT, and an earlier error still stands. */
static hmem_status call(hmem_host *host, const Argument method[]) {
    if (!host || !host->runtime || host->busy)
        return HMEM_FAILED;
    lua_State *L = host->L;
    lua_settop(L, SLOT_ERROR);
    lua_pushcfunction(L, dispatch);
    lua_pushvalue(L, SLOT_SELF);
    lua_pushlightuserdata(L, (void *)method);
    hmem_status status = protect(host, 2, 2) ? (hmem_status)lua_tointeger(L, -2) : HMEM_FAILED;
    if (status == HMEM_OK)
        lua_replace(L, SLOT_RESULT);
    else
        take_error(host);
    return status;
}

static hmem_status act(hmem_host *host, const Argument method[]) {
    hmem_status status = call(host, method);
    if (status == HMEM_OK)
        host->error = NULL;
    return status;
}

void hmem_close(hmem_host *host) {
    if (!host)
        return;
    call(host, METHOD("close", text(NULL)));
    object_release(host->plans);
    if (host->anchor == LUA_NOREF)
        lua_close(host->L);
    else
        luaL_unref(host->L, LUA_REGISTRYINDEX, host->anchor);
    if (host->c_locale)
        freelocale(host->c_locale);
    free(host);
}

const char *hmem_error(const hmem_host *host) {
    if (!host)
        return "not enough memory for a host";
    return host->busy ? "the host is in the middle of another call" : host->error;
}

hmem_status hmem_use_queue(hmem_host *host, cl_command_queue queue) {
    return act(host, METHOD("use", text("queue"), pointer(queue)));
}

hmem_status hmem_use_context(hmem_host *host, cl_context context, cl_device_id device) {
    return act(host, METHOD("use", text("context"), pointer(context), pointer(device)));
}

hmem_status hmem_share_buffer(hmem_host *host, const char *name, cl_mem buffer, const char *type,
                              size_t count) {
    return act(host, METHOD("share", text(name), pointer(buffer), text(type), number(count)));
}

hmem_status hmem_share_pointer(hmem_host *host, const char *name, void *data, const char *type,
                               size_t count, const char *memory) {
    return act(host, METHOD("share", text(name), pointer(data), text(type), number(count),
                            text(memory ? memory : "")));
}

/* Only the first product on a device, and the first of each shape, call into Lua. */
static hmem_status prepare_product(hmem_host *host, const Request *request) {
    hmem_status status = act(host, METHOD("prepare_product", pointer(request)));
    if (status == HMEM_INTERRUPTED)
        atomic_store(&host->runtime->cancelled, false);
    if (status == HMEM_OK) {
        const Handle *handle = lua_touserdata(host->L, SLOT_RESULT);
        object_release(host->plans);
        host->plans = object_retain(handle->object);
    }
    return status;
}

static hmem_status conclude_product(hmem_host *host, bool ok) {
    host->error = ok ? NULL : host->product_error.message;
    return ok ? HMEM_OK : host->product_error.kind == ERROR_MISUSE ? HMEM_BAD_INPUT : HMEM_FAILED;
}

static hmem_status multiply(hmem_host *host, const BlasArguments *arguments, cl_event *event) {
    if (!host || host->busy)
        return HMEM_FAILED;
    hmem_status status = HMEM_OK;
    if (!host->plans || host->plans->object.closed || host->plans->object.device->object.closed)
        status = prepare_product(host, NULL);
    if (status != HMEM_OK)
        return status;
    const Device *device = host->plans->object.device;
    Error *error = &host->product_error;
    Call call;
    cl_mem buffers[MATRICES];
    if (!blas_to_call(arguments, device->context, &call, buffers, error))
        return conclude_product(host, false);
    if (call.request.count == 0)
        return conclude_product(host, !event || CALL(error, clEnqueueMarkerWithWaitList,
                                                     device->queue->handle, 0, NULL, event));
    Plan *plan = NULL;
    while (status == HMEM_OK && !(plan = plans_find(host->plans, &call.request)))
        status = prepare_product(host, &call.request);
    return plan ? conclude_product(host,
                                   plans_enqueue(host->plans, plan, &call, buffers, event, error))
                : status;
}

#define BLAS_MATRIX(x) ((BlasMatrix){x, {x##_offset, ld##x, x##_stride}})

hmem_status hmem_sgemm_batched(hmem_host *host, int layout, int trans_a, int trans_b, size_t m,
                               size_t n, size_t k, float alpha, cl_mem a, size_t a_offset,
                               size_t lda, size_t a_stride, cl_mem b, size_t b_offset, size_t ldb,
                               size_t b_stride, float beta, cl_mem c, size_t c_offset, size_t ldc,
                               size_t c_stride, size_t count, cl_event *event) {
    return multiply(host,
                    &(BlasArguments){false, layout, trans_a, trans_b, m, n, k, count, alpha, beta,
                                     BLAS_MATRIX(a), BLAS_MATRIX(b), BLAS_MATRIX(c)},
                    event);
}

hmem_status hmem_sgemm(hmem_host *host, int layout, int trans_a, int trans_b, size_t m, size_t n,
                       size_t k, float alpha, cl_mem a, size_t a_offset, size_t lda, cl_mem b,
                       size_t b_offset, size_t ldb, float beta, cl_mem c, size_t c_offset,
                       size_t ldc, cl_event *event) {
    return hmem_sgemm_batched(host, layout, trans_a, trans_b, m, n, k, alpha, a, a_offset, lda, 0,
                              b, b_offset, ldb, 0, beta, c, c_offset, ldc, 0, 1, event);
}

hmem_status hmem_dgemm_batched(hmem_host *host, int layout, int trans_a, int trans_b, size_t m,
                               size_t n, size_t k, double alpha, cl_mem a, size_t a_offset,
                               size_t lda, size_t a_stride, cl_mem b, size_t b_offset, size_t ldb,
                               size_t b_stride, double beta, cl_mem c, size_t c_offset, size_t ldc,
                               size_t c_stride, size_t count, cl_event *event) {
    return multiply(host,
                    &(BlasArguments){true, layout, trans_a, trans_b, m, n, k, count, alpha, beta,
                                     BLAS_MATRIX(a), BLAS_MATRIX(b), BLAS_MATRIX(c)},
                    event);
}

hmem_status hmem_dgemm(hmem_host *host, int layout, int trans_a, int trans_b, size_t m, size_t n,
                       size_t k, double alpha, cl_mem a, size_t a_offset, size_t lda, cl_mem b,
                       size_t b_offset, size_t ldb, double beta, cl_mem c, size_t c_offset,
                       size_t ldc, cl_event *event) {
    return hmem_dgemm_batched(host, layout, trans_a, trans_b, m, n, k, alpha, a, a_offset, lda, 0,
                              b, b_offset, ldb, 0, beta, c, c_offset, ldc, 0, 1, event);
}

static hmem_status run(hmem_host *host, const char *form, const char *script,
                       const char *const options[]) {
    hmem_status status =
        act(host, METHOD("run", text(form), text(script), words(options, SIZE_MAX)));
    if (host && host->runtime && !host->busy)
        atomic_store(&host->runtime->cancelled, false);
    return status;
}

hmem_status hmem_run(hmem_host *host, const char *script, const char *const options[]) {
    return run(host, "file", script, options);
}

hmem_status hmem_run_string(hmem_host *host, const char *code, const char *const options[]) {
    return run(host, "string", code, options);
}

void hmem_cancel(hmem_host *host) {
    if (host && host->runtime)
        atomic_store(&host->runtime->cancelled, true);
}

int hmem_command(hmem_host *host, int argc, char **argv) {
    size_t count = argc > 1 ? (size_t)argc - 1 : 0;
    hmem_status status = act(host, METHOD("command", words(count ? argv + 1 : NULL, count)));
    return status == HMEM_OK ? (int)lua_tointeger(host->L, SLOT_RESULT) : (int)status;
}

/* Whether the result has a value of that form, which is then at SLOT_RESULT. */
static bool read_result(hmem_host *host, const char *form, const char *format, va_list arguments) {
    char path[MAX_PATH];
    int length = vsnprintf(path, sizeof path, format, arguments);
    return length >= 0 && length < MAX_PATH &&
           call(host, METHOD("read", text(form), text(path))) == HMEM_OK &&
           !lua_isnil(host->L, SLOT_RESULT);
}

size_t hmem_count(hmem_host *host, const char *path, ...) {
    va_list arguments;
    va_start(arguments, path);
    bool found = read_result(host, "count", path, arguments);
    va_end(arguments);
    return found ? (size_t)lua_tointeger(host->L, SLOT_RESULT) : 0;
}

double hmem_number(hmem_host *host, const char *path, ...) {
    va_list arguments;
    va_start(arguments, path);
    bool found = read_result(host, "number", path, arguments);
    va_end(arguments);
    return found ? lua_tonumber(host->L, SLOT_RESULT) : NAN;
}

const char *hmem_text(hmem_host *host, const char *path, ...) {
    va_list arguments;
    va_start(arguments, path);
    bool found = read_result(host, "text", path, arguments);
    va_end(arguments);
    return found ? lua_tostring(host->L, SLOT_RESULT) : NULL;
}

const char *hmem_render(hmem_host *host, const char *format) {
    bool ok = call(host, METHOD("render", text(format))) == HMEM_OK;
    return ok ? lua_tostring(host->L, SLOT_RESULT) : NULL;
}
