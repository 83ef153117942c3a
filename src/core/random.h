/* Seeded random contents. A value depends only on the seeds and on its place in the array. */
#ifndef HMEM_CORE_RANDOM_H
#define HMEM_CORE_RANDOM_H

#include "core/array.h"

typedef enum { RANDOM_UNIFORM, RANDOM_NORMAL, RANDOM_LOG_UNIFORM } Distribution;

/* With no range, reals lie in [-1, 1] and integers take any value of their type. */
typedef struct {
    uint64_t seed;
    Distribution distribution;
    bool has_range, random_sign;
    double min, max;
} RandomRecipe;

bool random_fill(const Array *array, const RandomRecipe *recipe, Error *error);

/* SplitMix64: output number `index` of the stream that `seed` starts. */
static inline uint64_t random_bits(uint64_t seed, uint64_t index) {
    uint64_t z = seed + (index + 1) * 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

#endif
