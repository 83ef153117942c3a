/* libhmem_clblast.so. Under LD_PRELOAD it takes the place of CLBlast's real GEMMs, and hands the
 * calls that hmem should not serve on to CLBlast. docs/clblast.md is its manual. */
#include "hmem.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CLBLAST_SUCCESS = 0, CLBLAST_NOT_IMPLEMENTED = -1024, CLBLAST_UNKNOWN_ERROR = -2048 };
enum { NVIDIA = 0x10de };

/* The host is never closed: when the process exits, the drivers may already be gone. */
static hmem_host *host;
static pthread_once_t opening = PTHREAD_ONCE_INIT;
static bool serves_any_device, reports;
static atomic_ulong served, handed_on;

static void report(void) {
    fprintf(stderr, "hmem_clblast: served %lu calls, and handed on %lu\n", served, handed_on);
}

static void open_host(void) {
    host = hmem_open();
    serves_any_device = getenv("HMEM_CLBLAST_ALWAYS");
    reports = getenv("HMEM_CLBLAST_REPORT") && atexit(report) == 0;
}

/* hmem has been measured to be faster than CLBlast on NVIDIA's GPUs, and on CPUs other than Mesa's
 * llvmpipe. */
static bool is_faster_on(cl_command_queue queue) {
    static _Thread_local struct {
        cl_device_id device;
        bool is_faster;
    } latest;
    cl_device_id device = NULL;
    if (clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL))
        return false;
    if (device != latest.device) {
        cl_device_type type = 0;
        cl_uint vendor = 0;
        char name[256] = "";
        clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
        clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL);
        clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
        latest.device = device;
        latest.is_faster =
            vendor == NVIDIA || ((type & CL_DEVICE_TYPE_CPU) && !strstr(name, "llvmpipe"));
    }
    return latest.is_faster;
}

/* Returns NULL if hmem has taken the call, and then sets the status. Otherwise it says why not, and
 * nothing has been enqueued. */
static const char *try_hmem(const hmem_product *product, const cl_command_queue *queue,
                            cl_event *event, int *status) {
    /* Leave empty products to CLBlast. It refuses some that hmem would accept, as hmem does not
     * look at A and B for them. */
    if (!product->m || !product->n || !product->k || !product->count || product->alpha == 0)
        return "it has nothing to multiply";
    if (!queue || !*queue)
        return "it has no queue";
    if (!serves_any_device && !is_faster_on(*queue))
        return "hmem is not known to be faster on this device";
    hmem_status outcome = hmem_gemm(host, *queue, product, event);
    if (outcome != HMEM_OK && outcome != HMEM_INCOMPLETE)
        return hmem_error(host);
    *status = outcome == HMEM_OK ? CLBLAST_SUCCESS : CLBLAST_UNKNOWN_ERROR;
    return NULL;
}

/* Returns NULL if hmem has taken the call, or if there is no CLBlast; `status` then says how that
 * went. Otherwise it returns CLBlast's own function of that name. */
static void *serve(const hmem_product *product, const cl_command_queue *queue, cl_event *event,
                   const char *symbol, int *status) {
    pthread_once(&opening, open_host);
    *status = CLBLAST_NOT_IMPLEMENTED;
    const char *reason = try_hmem(product, queue, event, status);
    if (!reason) {
        if (served++ == 0 && reports)
            fputs("hmem_clblast: served a first call\n", stderr);
        return NULL;
    }
    if (handed_on++ == 0 && reports)
        fprintf(stderr, "hmem_clblast: handed on a first call, because %s\n", reason);
    void *function = dlsym(RTLD_NEXT, symbol);
    if (function)
        return function;
    /* RTLD_NEXT does not search a library that was loaded privately, as Python loads its
     * modules. */
    void *clblast = dlopen("libclblast.so.1", RTLD_LAZY);
    return clblast ? dlsym(clblast, symbol) : NULL;
}

/* The parameters and the arguments of CLBlast's functions. Its enumerations are CBLAS's ints. */
#define PLAIN_PARAMETERS(x) cl_mem x, size_t x##_offset, size_t x##_ld
#define PLAIN_ARGUMENTS(x) x, x##_offset, x##_ld
#define STRIDED_PARAMETERS(x) PLAIN_PARAMETERS(x), size_t x##_stride
#define STRIDED_ARGUMENTS(x) PLAIN_ARGUMENTS(x), x##_stride
#define PARAMETERS(real, MATRIX)                                                                   \
    int layout, int trans_a, int trans_b, size_t m, size_t n, size_t k, real alpha, MATRIX(a),     \
        MATRIX(b), real beta, MATRIX(c)
#define ARGUMENTS(MATRIX)                                                                          \
    layout, trans_a, trans_b, m, n, k, alpha, MATRIX(a), MATRIX(b), beta, MATRIX(c)

#define PLAIN_MATRIX(x)                                                                            \
    { PLAIN_ARGUMENTS(x), 0 }
#define STRIDED_MATRIX(x)                                                                          \
    { STRIDED_ARGUMENTS(x) }

/* The body of a C++ function, whose arguments follow. */
#define SERVE(type, count, MATRIX, self, symbol, ...)                                              \
    const hmem_product product = {type,  layout, trans_a, trans_b,   m,         n,        k,       \
                                  count, alpha,  beta,    MATRIX(a), MATRIX(b), MATRIX(c)};        \
    int status = 0;                                                                                \
    void *address = serve(&product, queue, event, symbol, &status);                                \
    __typeof__(&(self)) original = NULL;                                                           \
    memcpy(&original, &address, sizeof address);                                                   \
    return original ? original(__VA_ARGS__) : status

/* clblast::Gemm<T> and clblast::GemmStridedBatched<T>, as the linker spells them. */
#define GEMM_SYMBOL(T)                                                                             \
    "_ZN7clblast4GemmI" T "EENS_10StatusCodeENS_6LayoutENS_9TransposeES3_mmmT_P7_cl_memmmS6_mmS4_" \
    "S6_mmPP17_cl_command_queuePP9_cl_eventS6_"
#define BATCHED_SYMBOL(T)                                                                          \
    "_ZN7clblast18GemmStridedBatchedI" T "EENS_10StatusCodeENS_6LayoutENS_9TransposeES3_mmmT_P7_"  \
    "cl_memmmmS6_mmmS4_S6_mmmmPP17_cl_command_queuePP9_cl_event"

#define GEMM_PARAMETERS(real)                                                                      \
    PARAMETERS(real, PLAIN_PARAMETERS), cl_command_queue *queue, cl_event *event
#define BATCHED_PARAMETERS(real)                                                                   \
    PARAMETERS(real, STRIDED_PARAMETERS), size_t count, cl_command_queue *queue, cl_event *event

/* The two C++ functions of one type, and the three C functions that only call those. */
#define DEFINE_ROUTINES(real, type, T, Prefix)                                                     \
    HMEM_API int gemm_##real(GEMM_PARAMETERS(real), cl_mem temporary) __asm__(GEMM_SYMBOL(T));     \
    HMEM_API int batched_##real(BATCHED_PARAMETERS(real)) __asm__(BATCHED_SYMBOL(T));              \
    int gemm_##real(GEMM_PARAMETERS(real), cl_mem temporary) {                                     \
        SERVE(type, 1, PLAIN_MATRIX, gemm_##real, GEMM_SYMBOL(T), ARGUMENTS(PLAIN_ARGUMENTS),      \
              queue, event, temporary);                                                            \
    }                                                                                              \
    int batched_##real(BATCHED_PARAMETERS(real)) {                                                 \
        SERVE(type, count, STRIDED_MATRIX, batched_##real, BATCHED_SYMBOL(T),                      \
              ARGUMENTS(STRIDED_ARGUMENTS), count, queue, event);                                  \
    }                                                                                              \
    HMEM_API int Prefix##gemm(GEMM_PARAMETERS(real)) {                                             \
        return gemm_##real(ARGUMENTS(PLAIN_ARGUMENTS), queue, event, NULL);                        \
    }                                                                                              \
    HMEM_API int Prefix##gemmWithTempBuffer(GEMM_PARAMETERS(real), cl_mem temporary) {             \
        return gemm_##real(ARGUMENTS(PLAIN_ARGUMENTS), queue, event, temporary);                   \
    }                                                                                              \
    HMEM_API int Prefix##gemmStridedBatched(BATCHED_PARAMETERS(real)) {                            \
        return batched_##real(ARGUMENTS(STRIDED_ARGUMENTS), count, queue, event);                  \
    }

DEFINE_ROUTINES(float, HMEM_FLOAT, "f", CLBlastS)
DEFINE_ROUTINES(double, HMEM_DOUBLE, "d", CLBlastD)
