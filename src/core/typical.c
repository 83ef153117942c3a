#include "core/typical.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* One to one, so equal hashes are equal sizes. The constant keeps zero from always coming first. */
static uint64_t hash_of(double size) {
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits = (bits ^ bits >> 32 ^ UINT64_C(0x5851f42d4c957f2d)) * UINT64_C(0x9e3779b97f4a7c15);
    return (bits ^ bits >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

void size_sample_add(SizeSample *sample, double value) {
    double size = fabs(value), *sizes = sample->sizes;
    uint64_t hash = hash_of(size);
    bool is_full = sample->count == SAMPLED_SIZES;
    if (!isfinite(size) || (is_full && hash >= hash_of(sizes[SAMPLED_SIZES - 1])))
        return;
    size_t place = 0;
    for (size_t end = sample->count; place < end;) {
        size_t middle = (place + end) / 2;
        if (sizes[middle] == size)
            return;
        if (hash_of(sizes[middle]) < hash)
            place = middle + 1;
        else
            end = middle;
    }
    sample->count += !is_full;
    memmove(sizes + place + 1, sizes + place, (sample->count - place - 1) * sizeof *sizes);
    sizes[place] = size;
}

static int by_size(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double size_sample_median(SizeSample *sample) {
    if (sample->count == 0)
        return 0;
    qsort(sample->sizes, sample->count, sizeof *sample->sizes, by_size);
    return sample->sizes[(sample->count - 1) / 2];
}
