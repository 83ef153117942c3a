/* hmem's embedding API; docs/embedding.md is its manual. The library never exits, prints only what
 * a script or a command asks it to, and leaves signals and the locale to its host. */
#ifndef HMEM_H
#define HMEM_H

#include <stddef.h>

#define HMEM_VERSION "0.1.0"

#define HMEM_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* What lua_State, cl_context and the rest stand for, so that neither library's header is needed. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
struct lua_State;
struct _cl_command_queue;
struct _cl_context;
struct _cl_device_id;
struct _cl_event;
struct _cl_mem;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* A Lua state with hmem in it. Calls from several threads take turns; two hosts are independent. */
typedef struct hmem_host hmem_host;

/* Except for HMEM_INCOMPLETE, these are also the command's exit statuses. */
typedef enum {
    HMEM_OK = 0,
    HMEM_FAILED = 1,     /* a failed case, a script error or a regression */
    HMEM_BAD_INPUT = 2,  /* wrong usage, an unreadable input or no device */
    HMEM_INCOMPLETE = 3, /* a matrix product failed after part of it may have been enqueued */
    HMEM_INTERRUPTED = 130
} hmem_status;

/* Hosts ---------------------------------------------------------------------------------------- */

/* A host with a Lua state of its own. NULL if there is no memory for it. */
HMEM_API hmem_host *hmem_open(void);

/* A host in the application's state, whose standard libraries are open. Close the host first. */
HMEM_API hmem_host *hmem_attach(struct lua_State *L);

/* Waits for the device, and lets go of all that was handed over. Accepts NULL. */
HMEM_API void hmem_close(hmem_host *host);

/* Why the last call that returns a status failed, or NULL. Valid until the next such call. After a
 * matrix product, each thread gets the error of its own call. */
HMEM_API const char *hmem_error(const hmem_host *host);

/* The application's device and data ------------------------------------------------------------ */

/* Makes a queue the default device of scripts and scenarios, and the queue of hmem_sgemm,
 * hmem_dgemm and their batched forms. It is retained. Device times need CL_QUEUE_PROFILING_ENABLE.
 * What was shared before is withdrawn. If the queue is out of order, scripts get an in-order one in
 * its context. */
HMEM_API hmem_status hmem_use_queue(hmem_host *host, struct _cl_command_queue *queue);

/* The same, with a profiling queue of hmem's own in the application's context. */
HMEM_API hmem_status hmem_use_context(hmem_host *host, struct _cl_context *context,
                                      struct _cl_device_id *device);

/* Shows a buffer to scripts, with no copy, as the array `hmem.shared[name]` of `count` elements of
 * `type`, such as "float". It is retained. NULL withdraws the name. */
HMEM_API hmem_status hmem_share_buffer(hmem_host *host, const char *name, struct _cl_mem *buffer,
                                       const char *type, size_t count);

/* The same for a pointer to `memory` such as "svm", "usm_device" or "host". It stays the
 * application's, and must be valid until it is withdrawn or the host is closed. */
HMEM_API hmem_status hmem_share_pointer(hmem_host *host, const char *name, void *pointer,
                                        const char *type, size_t count, const char *memory);

/* Matrix products ------------------------------------------------------------------------------ */

/* CBLAS's values, whose own names work too. */
enum { HMEM_ROW_MAJOR = 101, HMEM_COLUMN_MAJOR = 102 };
enum { HMEM_NO_TRANS = 111, HMEM_TRANS = 112, HMEM_CONJ_TRANS = 113 };

/* C = alpha·op(A)·op(B) + beta·C, as in the reference BLAS; docs/gemm.md has the rules. Offsets
 * count elements. They enqueue on the queue of hmem_use_queue, and do not wait. `event`, if not
 * NULL, receives the last command's event, which the application releases. */
HMEM_API hmem_status hmem_sgemm(hmem_host *host, int layout, int trans_a, int trans_b, size_t m,
                                size_t n, size_t k, float alpha, struct _cl_mem *a, size_t a_offset,
                                size_t lda, struct _cl_mem *b, size_t b_offset, size_t ldb,
                                float beta, struct _cl_mem *c, size_t c_offset, size_t ldc,
                                struct _cl_event **event);

HMEM_API hmem_status hmem_dgemm(hmem_host *host, int layout, int trans_a, int trans_b, size_t m,
                                size_t n, size_t k, double alpha, struct _cl_mem *a,
                                size_t a_offset, size_t lda, struct _cl_mem *b, size_t b_offset,
                                size_t ldb, double beta, struct _cl_mem *c, size_t c_offset,
                                size_t ldc, struct _cl_event **event);

/* The same for `count` products, whose matrices are a stride of elements apart. */
HMEM_API hmem_status hmem_sgemm_batched(hmem_host *host, int layout, int trans_a, int trans_b,
                                        size_t m, size_t n, size_t k, float alpha,
                                        struct _cl_mem *a, size_t a_offset, size_t lda,
                                        size_t a_stride, struct _cl_mem *b, size_t b_offset,
                                        size_t ldb, size_t b_stride, float beta, struct _cl_mem *c,
                                        size_t c_offset, size_t ldc, size_t c_stride, size_t count,
                                        struct _cl_event **event);

HMEM_API hmem_status hmem_dgemm_batched(hmem_host *host, int layout, int trans_a, int trans_b,
                                        size_t m, size_t n, size_t k, double alpha,
                                        struct _cl_mem *a, size_t a_offset, size_t lda,
                                        size_t a_stride, struct _cl_mem *b, size_t b_offset,
                                        size_t ldb, size_t b_stride, double beta, struct _cl_mem *c,
                                        size_t c_offset, size_t ldc, size_t c_stride, size_t count,
                                        struct _cl_event **event);

enum { HMEM_FLOAT = 32, HMEM_DOUBLE = 64 };

typedef struct {
    struct _cl_mem *buffer;
    size_t offset, ld, stride;
} hmem_matrix;

/* The arguments of the calls above, as one value. */
typedef struct {
    int type, layout, trans_a, trans_b;
    size_t m, n, k;
    size_t count; /* 1 for a single product */
    double alpha, beta;
    hmem_matrix a, b, c;
} hmem_product;

/* Enqueues a product on any queue of any device, from any thread. It needs no hmem_use_queue. */
HMEM_API hmem_status hmem_gemm(hmem_host *host, struct _cl_command_queue *queue,
                               const hmem_product *product, struct _cl_event **event);

/* Plans a product, builds its kernels and waits for a trial run on that queue, so that the real
 * calls do not stall. It touches no matrix, and all three buffers may be NULL. */
HMEM_API hmem_status hmem_prepare_gemm(hmem_host *host, struct _cl_command_queue *queue,
                                       const hmem_product *product);

/* Running -------------------------------------------------------------------------------------- */

/* Runs a script's file or a bundled scenario in this process, and measures the scenario that it
 * returns, if any. `options` is NULL or the command's measuring options, ended by NULL:
 * {"-a", "n=1024", "--samples", "30", NULL}. On return, no command of the run is in flight. */
HMEM_API hmem_status hmem_run(hmem_host *host, const char *script, const char *const options[]);

/* The same for a script's text. */
HMEM_API hmem_status hmem_run_string(hmem_host *host, const char *code,
                                     const char *const options[]);

/* Asks the current run, or else the next one, to stop at its next launch. Safe in a signal handler
 * or another thread. */
HMEM_API void hmem_cancel(hmem_host *host);

/* Runs the command line and returns its exit status. It starts this same executable with the one
 * argument `--worker`, which must come here too. */
HMEM_API int hmem_command(hmem_host *host, int argc, char **argv);

/* Results -------------------------------------------------------------------------------------- */

/* These read the last run's result document, or what a plain script returned. A path is a printf
 * format for keys and indices from 0, with dots between: "benchmarks.%zu.vs_baseline.ratio". The
 * value itself is ".". Text is valid until the next run. */
#define HMEM_PATH __attribute__((format(printf, 2, 3)))

/* The length of a list; 0 if there is none. */
HMEM_API HMEM_PATH size_t hmem_count(hmem_host *host, const char *path, ...);

/* A number, or a boolean as 0 or 1; otherwise NaN. */
HMEM_API HMEM_PATH double hmem_number(hmem_host *host, const char *path, ...);

/* A string, or any other value as JSON; NULL if there is none. */
HMEM_API HMEM_PATH const char *hmem_text(hmem_host *host, const char *path, ...);

/* What the command would write for "json", "csv" or "md". NULL, and hmem_error, if it cannot. */
HMEM_API const char *hmem_render(hmem_host *host, const char *format);

/* Lua ------------------------------------------------------------------------------------------ */

/* `require "hmem"`, for luaL_requiref or package.preload, and its C half. */
HMEM_API int luaopen_hmem(struct lua_State *L);
HMEM_API int luaopen_hmem_core(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
