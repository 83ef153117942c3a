/* Bulk checks of an array against a reference. docs/method.md gives the reasons for the limits. */
#ifndef HMEM_CORE_COMPARE_H
#define HMEM_CORE_COMPARE_H

#include "core/array.h"

/* The reference is scale * source + plus + offset; either array may be NULL. Integers against
 * integers are exact, and their arithmetic wraps. A real may differ by `absolute` + `relative` *
 * (the sum of the terms' sizes). A negative `relative` asks for what rounding can do to a sum of
 * `terms` values. */
typedef struct {
    const Array *source, *plus;
    double scale, offset;
    bool whole; /* the scale and the offset are integers, which follow in full precision */
    int64_t whole_scale, whole_offset;
    double relative, absolute, terms;
    /* The source is another computation's result. A NaN matches a NaN, integers must be equal, and
     * no real's size counts as less than the median of its field. */
    bool typical;
} Reference;

/* The scalars that fall outside a limit, and the first of them. */
typedef struct {
    size_t count;
    size_t element; /* from 0 */
    char part[96];  /* where it lies in the element, as in ".position[2]" */
    char actual[32], expected[32];
} Mismatch;

typedef struct {
    Mismatch wrong;
    Mismatch doubtful; /* too far off to be called right, but rounding might have done it */
} Differences;

bool compare_arrays(const Array *actual, const Reference *reference, Differences *differences,
                    Error *error);

#endif
