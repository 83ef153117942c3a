/* What a library must provide to be measured beside hmem's GEMM. gemm_peer.c turns it into a Lua
 * module. Each function returns NULL, or what went wrong. */
#ifndef HMEM_GEMM_PEER_H
#define HMEM_GEMM_PEER_H

#include <stdbool.h>
#include <stddef.h>

/* `count` products C = A·B, whose row-major matrices follow each other: A is m×k and B is k×n. */
typedef struct {
    size_t m, n, k, count;
    size_t size; /* of an element: a float or a double */
    bool transpose_a, transpose_b;
    const void *a, *b;  /* valid only during peer_open */
    const char *device; /* its OpenCL name */
    const char *mode;   /* a library's own variant, or "" */
} Problem;

static inline size_t pitch_of_a(const Problem *problem) {
    return problem->transpose_a ? problem->m : problem->k;
}

static inline size_t pitch_of_b(const Problem *problem) {
    return problem->transpose_b ? problem->k : problem->n;
}

typedef struct Peer Peer;
extern const size_t peer_size;

/* `peer` starts as zeros, and is closed even if this fails. */
const char *peer_open(Peer *peer, const Problem *problem);

/* Multiplies `count` times in a row, and then waits. */
const char *peer_multiply(Peer *peer, int count);

/* Optional. Multiplies once, straight after evicting the caches, and times it on the device. */
__attribute__((weak)) const char *peer_time_cold(Peer *peer, double *seconds);

const char *peer_read(Peer *peer, void *c, size_t bytes);
void peer_close(Peer *peer);

#endif
