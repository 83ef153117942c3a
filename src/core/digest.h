/* A hash of part of an array, to tell later whether it has changed. */
#ifndef HMEM_CORE_DIGEST_H
#define HMEM_CORE_DIGEST_H

#include "core/memory.h"
#include "core/program.h"

/* One to one in either argument, so a change of any single word changes a digest. */
static inline uint64_t digest_mix(uint64_t state, uint64_t word) {
    state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return state ^ state >> 29;
}

/* Hashes `bytes` of a root from `start`. No command may be writing it. `probes` is optional: with
 * that build of kernels/runner/probes.cl, the device condenses a large span, and only the result is
 * downloaded. None of this shows in the device's timeline. */
bool digest_memory(Memory *root, size_t start, size_t bytes, const Program *probes,
                   uint64_t *digest, Error *error);

#endif
