/* Modes: "" is fp32; "tf32" allows TF32 tensor cores; "graph" is fp32 replayed from a CUDA graph,
 * which shows cuBLAS without the cost of its calls. */
#include "gemm_peer.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <string.h>

struct Peer {
    Problem problem;
    void *a, *b, *c;
    void *ballast;
    cudaEvent_t start, finish;
    cudaStream_t stream;
    cublasHandle_t handle;
    bool wants_graph;
    cudaGraphExec_t graph;
    int graph_count;
};

const size_t peer_size = sizeof(Peer);

static bool select_device(const char *name) {
    struct cudaDeviceProp properties;
    for (int i = 0; cudaGetDeviceProperties(&properties, i) == cudaSuccess; i++) {
        if (strcmp(properties.name, name) == 0)
            return cudaSetDevice(i) == cudaSuccess;
    }
    return false;
}

const char *peer_open(Peer *peer, const Problem *problem) {
    size_t m = problem->m, n = problem->n, k = problem->k, size = problem->size * problem->count;
    *peer = (Peer){.problem = *problem};
    peer->wants_graph = strcmp(problem->mode, "graph") == 0;
    if (!select_device(problem->device))
        return "CUDA does not have this device";
    if (cudaMalloc(&peer->a, m * k * size) || cudaMalloc(&peer->b, k * n * size) ||
        cudaMalloc(&peer->c, m * n * size) || cudaStreamCreate(&peer->stream) ||
        cudaMemcpy(peer->a, problem->a, m * k * size, cudaMemcpyHostToDevice) ||
        cudaMemcpy(peer->b, problem->b, k * n * size, cudaMemcpyHostToDevice))
        return cudaGetErrorString(cudaGetLastError());
    bool tf32 = strcmp(problem->mode, "tf32") == 0;
    if (cublasCreate(&peer->handle) || cublasSetStream(peer->handle, peer->stream) ||
        cublasSetMathMode(peer->handle, tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH))
        return "cannot start cuBLAS";
    return NULL;
}

/* cuBLAS is column-major, so it computes Cᵀ = Bᵀ·Aᵀ. */
static cublasStatus_t enqueue_one(const Peer *peer) {
    const Problem *p = &peer->problem;
    int m = (int)p->m, n = (int)p->n, k = (int)p->k, count = (int)p->count;
    int lda = (int)pitch_of_a(p), ldb = (int)pitch_of_b(p);
#define START(real)                                                                                \
    peer->handle, p->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,                                      \
        p->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, n, m, k, &(real) {                             \
        1                                                                                          \
    }
#define ALONE(real) START(real), peer->b, ldb, peer->a, lda, &(real){0}, peer->c, n
#define BATCHED(real)                                                                              \
    START(real), peer->b, ldb, 1LL * k *n, peer->a, lda, 1LL * m *k, &(real){0}, peer->c, n,       \
        1LL * m *n, count
    if (p->size == sizeof(double))
        return count > 1 ? cublasDgemmStridedBatched(BATCHED(double)) : cublasDgemm(ALONE(double));
    return count > 1 ? cublasSgemmStridedBatched(BATCHED(float)) : cublasSgemm(ALONE(float));
}

static bool enqueue(const Peer *peer, int count) {
    for (int i = 0; i < count; i++) {
        if (enqueue_one(peer))
            return false;
    }
    return true;
}

static bool replay(Peer *peer, int count) {
    if (count != peer->graph_count) {
        if (peer->graph)
            cudaGraphExecDestroy(peer->graph);
        peer->graph = NULL;
        cudaGraph_t graph = NULL;
        if (cudaStreamBeginCapture(peer->stream, cudaStreamCaptureModeRelaxed) ||
            !enqueue(peer, count) || cudaStreamEndCapture(peer->stream, &graph) ||
            cudaGraphInstantiate(&peer->graph, graph, 0) || cudaGraphDestroy(graph))
            return false;
        peer->graph_count = count;
    }
    return cudaGraphLaunch(peer->graph, peer->stream) == cudaSuccess;
}

const char *peer_multiply(Peer *peer, int count) {
    /* A lone product comes between batches, and must not cost them their graph. */
    if (!(peer->wants_graph && count > 1 ? replay(peer, count) : enqueue(peer, count)))
        return "the product failed";
    return cudaStreamSynchronize(peer->stream) ? cudaGetErrorString(cudaGetLastError()) : NULL;
}

#if CUDART_VERSION >= 12080 /* which can load a kernel from its text */
/* What `evict` in kernels/runner/probes.cl does: each thread reads 16 bytes. */
static const char evict_ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry evict(.param .u64 ballast) {\n"
    "  .reg .b32 r<4>; .reg .b64 at; .reg .pred full;\n"
    "  mov.u32 r0, %ctaid.x; mov.u32 r1, %tid.x; mad.lo.u32 r0, r0, 256, r1;\n"
    "  ld.param.u64 at, [ballast]; mad.wide.u32 at, r0, 16, at;\n"
    "  ld.global.v4.u32 {r0, r1, r2, r3}, [at];\n"
    "  or.b32 r0, r0, r1; or.b32 r2, r2, r3; or.b32 r0, r0, r2; setp.eq.u32 full, r0, -1;\n"
    "  @full st.global.u32 [at], 0; ret;\n"
    "}\n";

/* Evicting lasts long enough for the host to enqueue the product behind it. */
const char *peer_time_cold(Peer *peer, double *seconds) {
    enum { BYTES = 256 << 20, BLOCK = 256 };
    static cudaLibrary_t library;
    static cudaKernel_t evict;
    if (!evict && (cudaLibraryLoadData(&library, evict_ptx, NULL, NULL, 0, NULL, NULL, 0) ||
                   cudaLibraryGetKernel(&evict, library, "evict")))
        return cudaGetErrorString(cudaGetLastError());
    if (!peer->ballast &&
        (cudaMalloc(&peer->ballast, BYTES) || cudaMemset(peer->ballast, 1, BYTES) ||
         cudaEventCreate(&peer->start) || cudaEventCreate(&peer->finish)))
        return cudaGetErrorString(cudaGetLastError());
    float milliseconds = 0;
    if (cudaLaunchKernel(evict, (dim3){BYTES / 16 / BLOCK, 1, 1}, (dim3){BLOCK, 1, 1},
                         (void *[]){&peer->ballast}, 0, peer->stream) ||
        cudaEventRecord(peer->start, peer->stream) || !enqueue(peer, 1) ||
        cudaEventRecord(peer->finish, peer->stream) || cudaEventSynchronize(peer->finish) ||
        cudaEventElapsedTime(&milliseconds, peer->start, peer->finish))
        return "the timed product failed";
    *seconds = milliseconds / 1e3;
    return NULL;
}
#endif

const char *peer_read(Peer *peer, void *c, size_t bytes) {
    cudaError_t status = cudaMemcpy(c, peer->c, bytes, cudaMemcpyDeviceToHost);
    return status ? cudaGetErrorString(status) : NULL;
}

void peer_close(Peer *peer) {
    if (peer->graph)
        cudaGraphExecDestroy(peer->graph);
    if (peer->handle)
        cublasDestroy(peer->handle);
    if (peer->stream)
        cudaStreamDestroy(peer->stream);
    if (peer->start)
        cudaEventDestroy(peer->start);
    if (peer->finish)
        cudaEventDestroy(peer->finish);
    cudaFree(peer->ballast);
    cudaFree(peer->a);
    cudaFree(peer->b);
    cudaFree(peer->c);
}
