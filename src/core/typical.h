/* The typical size of many values: the median of the distinct ones. A value that recurs, such as a
 * marker for missing data, counts once, and so cannot pass for the scale of the rest. */
#ifndef HMEM_CORE_TYPICAL_H
#define HMEM_CORE_TYPICAL_H

#include <stddef.h>

enum { SAMPLED_SIZES = 127 };

/* Those sizes that have the smallest hashes, which are a fair sample of the distinct ones. Zeroed
 * memory is an empty sample. */
typedef struct {
    size_t count;
    double sizes[SAMPLED_SIZES];
} SizeSample;

/* Inf and NaN are left out. */
void size_sample_add(SizeSample *sample, double value);

/* The lower median, or 0 for an empty sample. Nothing may be added afterwards. */
double size_sample_median(SizeSample *sample);

#endif
