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
#include <pthread.h>
#include <stdlib.h>

struct hmem_host {
    lua_State *L; /* its own state, or a thread of the application's, whose stack is left alone */
    int anchor;   /* the registry's reference to that thread; LUA_NOREF in its own state */
    Runtime *runtime; /* NULL if hmem could not be loaded */
    locale_t c_locale;
    const char *error;
    Error product_error;    /* what `error` points to after a matrix product has failed */
    cl_command_queue queue; /* that of hmem_sgemm and its kin; retained */
    Plans *plans;           /* of the device that the latest product ran on */
    pthread_mutex_t lock;   /* held throughout each call; recursive, so that `busy` can be seen */
    bool busy;              /* a script may call the application, which must not call back */
};

/* How this thread's latest call ended, if that was a matrix product. */
static _Thread_local struct {
    const hmem_host *host;
    bool failed;
    Error error;
} latest_product;

static const char BUSY[] = "the host is in the middle of another call";

/* What lies on the host's stack between calls. */
enum { SLOT_SELF = 1, SLOT_ERROR };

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

static const char *message_on_top(lua_State *L) {
    return lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "the error is not a string";
}

static void take_error(hmem_host *host) {
    host->error = message_on_top(host->L);
    lua_replace(host->L, SLOT_ERROR);
    latest_product.host = NULL;
}

/* wait_for_products(plans) */
static int wait_for_products(lua_State *L) {
    const Handle *handle = lua_touserdata(L, 1);
    lanes_wait(&((const Plans *)handle->object)->lanes);
    return 0;
}

/* load_methods(host) -> the object whose methods do the work */
static int load_methods(lua_State *L) {
    hmem_host *host = lua_touserdata(L, 1);
    if (host->anchor == LUA_NOREF)
        luaL_openlibs(L);
    load_core(L);
    push_module(L, "hmem.embed");
    push_borrow_functions(L);
    lua_pushcfunction(L, prepare_request);
    lua_setfield(L, -2, "prepare_request");
    lua_pushcfunction(L, wait_for_products);
    lua_setfield(L, -2, "wait_for_products");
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
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&host->lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
    lua_settop(L, SLOT_ERROR);
    lua_pushcfunction(L, load_methods);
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

/* Leaves the method's result, or the message, on top of the stack. The caller holds the lock. */
static hmem_status invoke(hmem_host *host, const Argument method[]) {
    lua_State *L = host->L;
    lua_settop(L, SLOT_ERROR);
    lua_pushcfunction(L, dispatch);
    lua_pushvalue(L, SLOT_SELF);
    lua_pushlightuserdata(L, (void *)method);
    return protect(host, 2, 2) ? (hmem_status)lua_tointeger(L, -2) : HMEM_FAILED;
}

/* What a method returned. embed.lua keeps its text or its object alive. */
typedef struct {
    hmem_status status;
    double number; /* NaN unless it is one */
    const char *text;
    const Handle *handle;
} Result;

/* On success, an earlier error still stands. */
static Result call(hmem_host *host, const Argument method[]) {
    Result result = {.status = HMEM_FAILED, .number = NAN};
    if (!host || !host->runtime)
        return result;
    pthread_mutex_lock(&host->lock);
    if (host->busy) {
        latest_product.host = NULL;
    } else {
        lua_State *L = host->L;
        result.status = invoke(host, method);
        if (result.status != HMEM_OK)
            take_error(host);
        else if (lua_type(L, -1) == LUA_TNUMBER)
            result.number = lua_tonumber(L, -1);
        else if (lua_type(L, -1) == LUA_TSTRING)
            result.text = lua_tostring(L, -1);
        else
            result.handle = lua_touserdata(L, -1);
    }
    pthread_mutex_unlock(&host->lock);
    return result;
}

/* As `call`, but success clears the error. */
static Result act(hmem_host *host, const Argument method[]) {
    Result result = call(host, method);
    if (result.status == HMEM_OK) {
        pthread_mutex_lock(&host->lock);
        host->error = NULL;
        latest_product.host = NULL;
        pthread_mutex_unlock(&host->lock);
    }
    return result;
}

void hmem_close(hmem_host *host) {
    if (!host)
        return;
    call(host, METHOD("close", text(NULL)));
    object_release(host->plans);
    if (host->queue)
        clReleaseCommandQueue(host->queue);
    if (host->anchor == LUA_NOREF)
        lua_close(host->L);
    else
        luaL_unref(host->L, LUA_REGISTRYINDEX, host->anchor);
    if (host->c_locale)
        freelocale(host->c_locale);
    pthread_mutex_destroy(&host->lock);
    latest_product.host = NULL;
    free(host);
}

const char *hmem_error(const hmem_host *host) {
    if (!host)
        return "not enough memory for a host";
    if (latest_product.host == host)
        return latest_product.failed ? latest_product.error.message : NULL;
    pthread_mutex_t *lock = (pthread_mutex_t *)&host->lock;
    pthread_mutex_lock(lock);
    const char *message = host->busy ? BUSY : host->error;
    pthread_mutex_unlock(lock);
    return message;
}

/* Gives scripts the device that `method` makes. Products go to `queue`, or else to that device's.
 */
static hmem_status use(hmem_host *host, const Argument method[], cl_command_queue queue) {
    if (!host)
        return HMEM_FAILED;
    pthread_mutex_lock(&host->lock);
    Result result = act(host, method);
    if (result.handle) {
        if (!queue)
            queue = ((const Device *)result.handle->object)->queue->handle;
        clRetainCommandQueue(queue);
        if (host->queue)
            clReleaseCommandQueue(host->queue);
        host->queue = queue;
    }
    pthread_mutex_unlock(&host->lock);
    return result.status;
}

typedef struct {
    cl_context context;
    cl_device_id device;
    cl_command_queue_properties properties;
} QueueFacts;

static bool describe_queue(cl_command_queue queue, QueueFacts *facts, Error *error) {
#define ASK(what, type, into) (clGetCommandQueueInfo(queue, what, sizeof(type), into, NULL) == 0)
    return (queue && ASK(CL_QUEUE_CONTEXT, cl_context, &facts->context) &&
            ASK(CL_QUEUE_DEVICE, cl_device_id, &facts->device) &&
            ASK(CL_QUEUE_PROPERTIES, cl_command_queue_properties, &facts->properties)) ||
           FAIL(error, ERROR_MISUSE, "the queue is NULL, or not valid");
}

hmem_status hmem_use_queue(hmem_host *host, cl_command_queue queue) {
    QueueFacts facts;
    Error ignored;
    /* Scripts count on their queue to run their launches in turn. */
    if (describe_queue(queue, &facts, &ignored) &&
        (facts.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        return use(host,
                   METHOD("use", text("context"), pointer(facts.context), pointer(facts.device)),
                   queue);
    return use(host, METHOD("use", text("queue"), pointer(queue)), queue);
}

hmem_status hmem_use_context(hmem_host *host, cl_context context, cl_device_id device) {
    return use(host, METHOD("use", text("context"), pointer(context), pointer(device)), NULL);
}

hmem_status hmem_share_buffer(hmem_host *host, const char *name, cl_mem buffer, const char *type,
                              size_t count) {
    return act(host, METHOD("share", text(name), pointer(buffer), text(type), number(count)))
        .status;
}

hmem_status hmem_share_pointer(hmem_host *host, const char *name, void *data, const char *type,
                               size_t count, const char *memory) {
    return act(host, METHOD("share", text(name), pointer(data), text(type), number(count),
                            text(memory ? memory : "")))
        .status;
}

/* Matrix products ------------------------------------------------------------------------------ */

static hmem_status product_failure(void) {
    return latest_product.error.kind == ERROR_MISUSE ? HMEM_BAD_INPUT : HMEM_FAILED;
}

/* Finds a request's plan, and the queue's lane for it. Lua is called only to make either, and to
 * change devices. */
static hmem_status find_plan(hmem_host *host, cl_command_queue queue, const QueueFacts *facts,
                             const Request *request, Plan **plan, Lane **lane) {
    for (;;) {
        Plans *plans = host->plans;
        if (plans && !plans->object.closed && plans->object.device->id == facts->device &&
            plans->object.device->context == facts->context) {
            *plan = plans_find(plans, request);
            *lane = *plan ? lanes_find(&plans->lanes, queue, (*plan)->workspace_bytes) : NULL;
            if (*lane)
                return HMEM_OK;
        }
        hmem_status status =
            invoke(host, METHOD("prepare_product", pointer(facts->context), pointer(facts->device),
                                pointer(request), pointer(queue)));
        if (status == HMEM_INTERRUPTED)
            atomic_store(&host->runtime->cancelled, false);
        if (status != HMEM_OK) {
            error_set(&latest_product.error, ERROR_RUNTIME, "%s", message_on_top(host->L));
            return status;
        }
        const Handle *handle = lua_touserdata(host->L, -1);
        object_release(host->plans);
        host->plans = object_retain(handle->object);
    }
}

typedef enum { ON_HOST_QUEUE, ON_GIVEN_QUEUE, AS_REHEARSAL } Manner;

/* The caller holds the lock. */
static hmem_status enqueue_product(hmem_host *host, Manner manner, cl_command_queue queue,
                                   const hmem_product *product, cl_event *event) {
    Error *error = &latest_product.error;
    if (host->busy) {
        error_set(error, ERROR_RUNTIME, "%s", BUSY);
        return HMEM_FAILED;
    }
    if (manner == ON_HOST_QUEUE)
        queue = host->queue;
    if (manner == ON_HOST_QUEUE && !queue) {
        error_set(error, ERROR_MISUSE,
                  "call hmem_use_queue or hmem_use_context before multiplying");
        return HMEM_BAD_INPUT;
    }
    QueueFacts facts;
    Call call;
    cl_mem buffers[MATRICES];
    if (!describe_queue(queue, &facts, error) || !blas_to_call(product, &call, error))
        return product_failure();
    bool has_buffers = manner != AS_REHEARSAL || product->c.buffer;
    if (has_buffers && !blas_buffers(product, facts.context, &call, buffers, error))
        return product_failure();
    if (call.request.count == 0) {
        bool ok = !event || CALL(error, clEnqueueMarkerWithWaitList, queue, 0, NULL, event);
        return ok ? HMEM_OK : product_failure();
    }
    Plan *plan = NULL;
    Lane *lane = NULL;
    hmem_status status = find_plan(host, queue, &facts, &call.request, &plan, &lane);
    if (status != HMEM_OK)
        return status;
    if (manner == AS_REHEARSAL)
        return plan_rehearse(plan, lane, event, error) ? HMEM_OK : product_failure();
    if (plan_enqueue(plan, lane, &call, buffers, event, error))
        return HMEM_OK;
    return plan->launch_count > 1 ? HMEM_INCOMPLETE : HMEM_FAILED;
}

/* The host keeps the outcome too, for a thread that has gone on to another host meanwhile. The
 * caller holds the lock. */
static void conclude_product(hmem_host *host, hmem_status status) {
    latest_product.host = host;
    latest_product.failed = status != HMEM_OK;
    host->error = NULL;
    if (latest_product.failed) {
        host->product_error = latest_product.error;
        host->error = host->product_error.message;
    }
}

static hmem_status multiply(hmem_host *host, Manner manner, cl_command_queue queue,
                            const hmem_product *product, cl_event *event) {
    if (!host || !host->runtime)
        return HMEM_FAILED;
    pthread_mutex_lock(&host->lock);
    hmem_status status = enqueue_product(host, manner, queue, product, event);
    conclude_product(host, status);
    pthread_mutex_unlock(&host->lock);
    return status;
}

hmem_status hmem_gemm(hmem_host *host, cl_command_queue queue, const hmem_product *product,
                      cl_event *event) {
    return multiply(host, ON_GIVEN_QUEUE, queue, product, event);
}

hmem_status hmem_prepare_gemm(hmem_host *host, cl_command_queue queue,
                              const hmem_product *product) {
    cl_event done = NULL;
    hmem_status status = multiply(host, AS_REHEARSAL, queue, product, &done);
    if (status == HMEM_OK && !CALL(&latest_product.error, clWaitForEvents, 1, &done)) {
        latest_product.failed = true;
        status = HMEM_FAILED;
    }
    if (done)
        clReleaseEvent(done);
    return status;
}

#define MATRIX(x)                                                                                  \
    { x, x##_offset, ld##x, x##_stride }
#define PRODUCT(type)                                                                              \
    { type, layout, trans_a, trans_b, m, n, k, count, alpha, beta, MATRIX(a), MATRIX(b), MATRIX(c) }

hmem_status hmem_sgemm_batched(hmem_host *host, int layout, int trans_a, int trans_b, size_t m,
                               size_t n, size_t k, float alpha, cl_mem a, size_t a_offset,
                               size_t lda, size_t a_stride, cl_mem b, size_t b_offset, size_t ldb,
                               size_t b_stride, float beta, cl_mem c, size_t c_offset, size_t ldc,
                               size_t c_stride, size_t count, cl_event *event) {
    const hmem_product product = PRODUCT(HMEM_FLOAT);
    return multiply(host, ON_HOST_QUEUE, NULL, &product, event);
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
    const hmem_product product = PRODUCT(HMEM_DOUBLE);
    return multiply(host, ON_HOST_QUEUE, NULL, &product, event);
}

hmem_status hmem_dgemm(hmem_host *host, int layout, int trans_a, int trans_b, size_t m, size_t n,
                       size_t k, double alpha, cl_mem a, size_t a_offset, size_t lda, cl_mem b,
                       size_t b_offset, size_t ldb, double beta, cl_mem c, size_t c_offset,
                       size_t ldc, cl_event *event) {
    return hmem_dgemm_batched(host, layout, trans_a, trans_b, m, n, k, alpha, a, a_offset, lda, 0,
                              b, b_offset, ldb, 0, beta, c, c_offset, ldc, 0, 1, event);
}

/* Running and results -------------------------------------------------------------------------- */

static hmem_status run(hmem_host *host, const char *form, const char *script,
                       const char *const options[]) {
    if (!host || !host->runtime)
        return HMEM_FAILED;
    pthread_mutex_lock(&host->lock);
    if (host->queue && !host->busy)
        clFinish(host->queue); /* scripts may have another, which would not wait for it */
    Result result = act(host, METHOD("run", text(form), text(script), words(options, SIZE_MAX)));
    if (!host->busy)
        atomic_store(&host->runtime->cancelled, false);
    pthread_mutex_unlock(&host->lock);
    return result.status;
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
    Result result = act(host, METHOD("command", words(count ? argv + 1 : NULL, count)));
    return isnan(result.number) ? (int)result.status : (int)result.number;
}

static Result read_result(hmem_host *host, const char *form, const char *format,
                          va_list arguments) {
    char path[MAX_PATH];
    int length = vsnprintf(path, sizeof path, format, arguments);
    if (length < 0 || length >= MAX_PATH)
        return (Result){.status = HMEM_BAD_INPUT, .number = NAN};
    return call(host, METHOD("read", text(form), text(path)));
}

size_t hmem_count(hmem_host *host, const char *path, ...) {
    va_list arguments;
    va_start(arguments, path);
    double count = read_result(host, "count", path, arguments).number;
    va_end(arguments);
    return isnan(count) ? 0 : (size_t)count;
}

double hmem_number(hmem_host *host, const char *path, ...) {
    va_list arguments;
    va_start(arguments, path);
    double value = read_result(host, "number", path, arguments).number;
    va_end(arguments);
    return value;
}

const char *hmem_text(hmem_host *host, const char *path, ...) {
    va_list arguments;
    va_start(arguments, path);
    const char *value = read_result(host, "text", path, arguments).text;
    va_end(arguments);
    return value;
}

const char *hmem_render(hmem_host *host, const char *format) {
    return call(host, METHOD("render", text(format))).text;
}
