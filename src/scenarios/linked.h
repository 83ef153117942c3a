/* The host's side of kernels/pointers/walk.cl: nodes linked by pointers, flattened, and walked. */
#ifndef HMEM_SCENARIOS_LINKED_H
#define HMEM_SCENARIOS_LINKED_H

#include "core/error.h"

#include <stddef.h>
#include <stdint.h>

typedef enum { LINKED_LIST, LINKED_TREE } Structure;

/* A link is a node's address, or 0. */
typedef struct {
    uint64_t left, right;
    uint32_t key, value;
} PointerNode;

/* A link is a node's index, or NO_INDEX. */
typedef struct {
    uint32_t left, right;
    uint32_t key, value;
} IndexNode;

#define NO_INDEX UINT32_MAX

/* From 1 to NO_INDEX nodes. Their links say that the first one lies at `base`. */
typedef struct {
    PointerNode *nodes;
    size_t count;
    uint64_t base;
} Pool;

/* A circular list or a balanced search tree of the keys 0 to count - 1, scattered over the pool
 * as a long-lived heap would leave it. A tree's root is the first node. */
bool linked_build(const Pool *pool, Structure structure, uint64_t seed, Error *error);

/* Copies the pool with indices for pointers. */
void linked_flatten(const Pool *pool, IndexNode *flat);

/* What a kernel's work-item should compute for one query. */
uint32_t linked_walk(const Pool *pool, Structure structure, uint32_t query, uint32_t steps);

#endif
