/* `api NAME` runs one test of hmem.h. It prints nothing unless the test fails. */
#include "expect.h"

#include <CL/cl.h>
#include <lauxlib.h>
#include <locale.h>
#include <lualib.h>
#include <math.h>
#include <signal.h>

#define BRIEFLY "-a", "n=1024", "--samples", "5"

static void results(void) {
    hmem_host *host = hmem_open();
    EXPECT(hmem_run(host, "saxpy", OPTIONS(BRIEFLY, "-a", "memory=buffer,pinned")) == HMEM_OK);
    EXPECT(!hmem_error(host) && hmem_count(host, "benchmarks") == 2);
    const char *name = hmem_text(host, "benchmarks.%d.name", 1);
    EXPECT(hmem_number(host, "benchmarks.0.real_time") > 0);
    EXPECT(hmem_number(host, "benchmarks.0.verified") == 1);
    EXPECT(hmem_count(host, "benchmarks.1.samples") == 5);
    EXPECT(hmem_number(host, "benchmarks.1.vs_baseline.ratio") > 0);
    EXPECT(isnan(hmem_number(host, "benchmarks.2.real_time")) && !hmem_text(host, "no.such"));
    EXPECT(contains(hmem_text(host, "benchmarks.0.params"), "\"n\":1024"));
    EXPECT(contains(hmem_render(host, "json"), "\"hmem_format\""));
    EXPECT(contains(hmem_render(host, "csv"), "pinned"));
    EXPECT(!hmem_render(host, "jsno") && contains(hmem_error(host), "did you mean json?"));
    EXPECT(strcmp(name, "saxpy/n:1024/memory:pinned") == 0);

    EXPECT(hmem_run_string(host, "return { sum = 1 + ... }", OPTIONS("--", "41")) == HMEM_OK);
    EXPECT(!hmem_error(host) && hmem_number(host, "sum") == 42);
    hmem_close(host);
}

static void errors(void) {
    hmem_host *host = hmem_open();
    EXPECT(hmem_run_string(host, "\nerror 'oops'", NULL) == HMEM_FAILED);
    EXPECT(contains(hmem_error(host), "script:2: oops"));
    EXPECT(hmem_run_string(host, "error {}", NULL) == HMEM_FAILED && hmem_error(host));
    EXPECT(hmem_run_string(host, "return return", NULL) == HMEM_FAILED);
    EXPECT(hmem_run_string(host, "os.exit(3)", NULL) == HMEM_FAILED);
    EXPECT(hmem_run_string(host, "os.exit(0) error 'went on'", NULL) == HMEM_OK);
    EXPECT(hmem_run(host, "missing.lua", NULL) == HMEM_BAD_INPUT);
    EXPECT(contains(hmem_error(host), "missing.lua"));
    EXPECT(hmem_run(host, NULL, NULL) == HMEM_BAD_INPUT);
    EXPECT(hmem_run(host, "saxpy", OPTIONS("--help")) == HMEM_BAD_INPUT);
    EXPECT(hmem_run(host, "saxpy", OPTIONS("--timeout", "1")) == HMEM_BAD_INPUT);
    EXPECT(hmem_run(NULL, "saxpy", NULL) == HMEM_FAILED && hmem_error(NULL));
    const char *wrong = "return require 'hmem'.scenario { name = 'bad', run = function(case)"
                        "  case:measure { launch = os.time, verify = function() end } end }";
    EXPECT(hmem_run_string(host, wrong, NULL) == HMEM_FAILED);
    EXPECT(contains(hmem_error(host), "bad failed: wrong result"));
    EXPECT(hmem_count(host, "failed") == 1);
    hmem_close(host);
}

static int cancel_from_lua(lua_State *L) {
    hmem_host *host = lua_touserdata(L, lua_upvalueindex(1));
    EXPECT(hmem_run_string(host, "", NULL) == HMEM_FAILED);
    EXPECT(contains(hmem_error(host), "another call"));
    hmem_cancel(host);
    return 0;
}

static void own_state(void) {
    lua_State *L = luaL_newstate();
    hmem_host *host = hmem_attach(L);
    EXPECT(contains(hmem_error(host), "luaL_openlibs") && hmem_run(host, "saxpy", NULL));
    hmem_close(host);

    luaL_openlibs(L);
    lua_pushliteral(L, "the application's");
    host = hmem_attach(L);
    lua_pushlightuserdata(L, host);
    lua_pushcclosure(L, cancel_from_lua, 1);
    lua_setglobal(L, "cancel");
    const char *stopped =
        "return require 'hmem'.scenario { name = 's', axes = { { n = { 1, 2 } } },"
        "  run = function(case, p)"
        "    case:measure { launch = p.n == 2 and cancel or os.time } end }";
    EXPECT(hmem_run_string(host, stopped, NULL) == HMEM_INTERRUPTED);
    EXPECT(hmem_count(host, "benchmarks") == 1);
    EXPECT(hmem_run(host, "saxpy", OPTIONS(BRIEFLY)) == HMEM_OK);
    EXPECT(hmem_run_string(host, "kept = require 'hmem'", NULL) == HMEM_OK);
    hmem_close(host);
    host = NULL;
    EXPECT(lua_gettop(L) == 1 && contains(lua_tostring(L, 1), "application"));
    lua_pushcfunction(L, luaopen_hmem);
    lua_setglobal(L, "open");
    EXPECT(luaL_dostring(L, "assert(open() == kept and #kept.device():array('int', 3) == 3)") == 0);
    lua_close(L);
}

static cl_device_id any_device(void) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    return device;
}

static void share_svm(hmem_host *host, cl_context context, cl_command_queue queue) {
    float *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, 4 * sizeof *svm, 0), copy[4] = {0};
    if (!svm)
        return;
    EXPECT(hmem_share_pointer(host, "s", svm, "float", 4, "buffer") == HMEM_BAD_INPUT);
    EXPECT(hmem_share_pointer(host, "s", svm, "float", 4, "svm") == HMEM_OK);
    EXPECT(hmem_run_string(host, "shared.s:copy(shared.x) return shared.s.memory", NULL) == 0);
    EXPECT(contains(hmem_text(host, "."), "svm"));
    clEnqueueSVMMemcpy(queue, CL_TRUE, copy, svm, sizeof copy, 0, NULL, NULL);
    EXPECT(copy[3] == 14);
    EXPECT(hmem_run_string(host, "part = shared.s:slice(2)", NULL) == HMEM_OK);
    EXPECT(hmem_share_pointer(host, "s", NULL, NULL, 0, NULL) == HMEM_OK);
    clSVMFree(context, svm);
    EXPECT(hmem_run_string(host, "part:fill(0)", NULL) == HMEM_FAILED);
    EXPECT(contains(hmem_error(host), "withdrawn"));
}

/* Neither a view of a slice nor an accessor's write-back may reach what was withdrawn. */
static void withdraw_host_memory(hmem_host *host) {
    float data[4] = {1, 2, 3, 4};
    const char *const holders[] = {"held = shared.h:slice(2):map()",
                                   "held = shared.h.device:accessor(shared.h):fill(9)"};
    for (size_t i = 0; i < 2; i++) {
        EXPECT(hmem_share_pointer(host, "h", data, "float", 4, "host") == HMEM_OK);
        EXPECT(hmem_run_string(host, holders[i], NULL) == HMEM_OK);
        EXPECT(hmem_share_pointer(host, "h", NULL, NULL, 0, NULL) == HMEM_OK);
        EXPECT(hmem_run_string(host, i ? "held:read()" : "held[1] = 9", NULL) == HMEM_FAILED);
        EXPECT(hmem_run_string(host, "held:close()", NULL) == HMEM_OK);
        EXPECT(data[1] == 2);
    }
}

static void own_memory(void) {
    float data[4] = {1, 2, 3, 4};
    cl_device_id device = any_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue unordered =
        clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_mem x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, NULL);

    hmem_host *host = hmem_open();
    EXPECT(hmem_share_buffer(host, "x", x, "float", 4) == HMEM_BAD_INPUT);
    EXPECT(hmem_use_queue(host, NULL) == HMEM_BAD_INPUT);
    EXPECT(hmem_use_queue(host, unordered) == HMEM_OK);
    EXPECT(hmem_use_context(host, other, device) == HMEM_OK);
    EXPECT(hmem_share_buffer(host, "x", x, "float", 4) && contains(hmem_error(host), "context"));
    EXPECT(hmem_run(host, "saxpy", OPTIONS(BRIEFLY)) == HMEM_OK);

    EXPECT(hmem_use_queue(host, queue) == HMEM_OK);
    EXPECT(hmem_share_buffer(host, "x", x, "float", 5) && contains(hmem_error(host), "16 bytes"));
    EXPECT(hmem_share_buffer(host, "x", x, "flaot", 4) && contains(hmem_error(host), "flaot"));
    EXPECT(hmem_share_buffer(host, "x", x, "float", 4) == HMEM_OK);
    const char *script = "local hmem = require 'hmem' shared = hmem.shared\n"
                         "hmem.device():program { file = 'saxpy.cl' }:kernel 'saxpy'\n"
                         "  :bind(shared.x, shared.x, 2.5, 4):launch { global = 4 }\n"
                         "return shared.x.device:transfers().upload.count";
    EXPECT(hmem_run_string(host, script, NULL) == HMEM_OK && hmem_number(host, ".") == 0);
    clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL);
    EXPECT(data[0] == 3.5 && data[3] == 14);
    share_svm(host, context, queue);
    withdraw_host_memory(host);
    hmem_close(host);
    host = NULL;

    EXPECT(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL) == 0);
    EXPECT(clReleaseMemObject(x) == 0 && clReleaseCommandQueue(queue) == 0);
    clReleaseCommandQueue(unordered);
    EXPECT(clReleaseContext(other) == 0 && clReleaseContext(context) == 0);
}

static void signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGPIPE, SIGCHLD, SIGXFSZ};
    enum { COUNT = sizeof numbers / sizeof *numbers };
    struct sigaction before[COUNT], after;
    for (size_t i = 0; i < COUNT; i++)
        sigaction(numbers[i], NULL, &before[i]);
    /* No device: a driver's compiler installs handlers of its own. */
    hmem_host *host = hmem_open();
    EXPECT(hmem_run_string(host, "return require 'hmem'.version", NULL) == HMEM_OK);
    EXPECT(contains(hmem_text(host, "."), HMEM_VERSION));
    for (size_t i = 0; i < COUNT; i++)
        EXPECT(!sigaction(numbers[i], NULL, &after) && after.sa_handler == before[i].sa_handler);
    hmem_close(host);
}

/* The environment must name a locale with a decimal comma. */
static void decimal_comma(void) {
    hmem_host *host = hmem_open();
    EXPECT(setlocale(LC_NUMERIC, "") && *localeconv()->decimal_point == ',');
    EXPECT(hmem_run_string(host, "return tostring(2.5)", NULL) == HMEM_OK);
    EXPECT(contains(hmem_text(host, "."), "2.5") && *localeconv()->decimal_point == ',');
    hmem_close(host);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {
        {"results", results},       {"errors", errors},   {"own_state", own_state},
        {"own_memory", own_memory}, {"signals", signals}, {"decimal_comma", decimal_comma},
    };
    for (size_t i = 0; argc == 2 && i < sizeof tests / sizeof *tests; i++)
        if (strcmp(argv[1], tests[i].name) == 0) {
            tests[i].run();
            return 0;
        }
    return 2;
}
