#include "gemm_peer.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

struct Peer {
    Problem problem;
    void *a, *b, *c;
};

const size_t peer_size = sizeof(Peer);

/* Aligned at least as well as the OpenCL buffers that it is compared with. */
static void *new_matrix(size_t bytes) {
    enum { PAGE = 4096 };
    return aligned_alloc(PAGE, (bytes / PAGE + 1) * PAGE);
}

const char *peer_open(Peer *peer, const Problem *problem) {
    size_t m = problem->m, n = problem->n, k = problem->k, size = problem->size;
    if (problem->count > 1)
        return "OpenBLAS has no batches";
    *peer = (Peer){*problem, new_matrix(m * k * size), new_matrix(k * n * size),
                   new_matrix(m * n * size)};
    if (!peer->a || !peer->b || !peer->c)
        return "out of memory";
    memcpy(peer->a, problem->a, m * k * size);
    memcpy(peer->b, problem->b, k * n * size);
    return NULL;
}

const char *peer_multiply(Peer *peer, int count) {
    const Problem *p = &peer->problem;
#define ARGUMENTS                                                                                  \
    CblasRowMajor, p->transpose_a ? CblasTrans : CblasNoTrans,                                     \
        p->transpose_b ? CblasTrans : CblasNoTrans, (int)p->m, (int)p->n, (int)p->k, 1, peer->a,   \
        (int)pitch_of_a(p), peer->b, (int)pitch_of_b(p), 0, peer->c, (int)p->n
    for (int i = 0; i < count; i++) {
        if (p->size == sizeof(double))
            cblas_dgemm(ARGUMENTS);
        else
            cblas_sgemm(ARGUMENTS);
    }
    return NULL;
}

const char *peer_read(Peer *peer, void *c, size_t bytes) {
    memcpy(c, peer->c, bytes);
    return NULL;
}

void peer_close(Peer *peer) {
    free(peer->a);
    free(peer->b);
    free(peer->c);
}
