/* Bulk checks of an array against a reference. docs/method.md gives the reasons for the limits. */
#ifndef HMEM_CORE_COMPARE_H
#define HMEM_CORE_COMPARE_H

#include "core/array.h"
#include "core/lanes.h"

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
     * no real's size counts as less than the typical one of its lane. The rest refine this. */
    bool typical;
    const Array *before; /* what that computation updated in place, or NULL */
    bool fixed_point;    /* `relative` applies to integers too */
    bool identical;      /* reals must have the same bits */
    /* The inputs were made up to provoke gross errors, and may not suit the computation. So any
     * value passes where the source is not finite, and the limits are wider, to allow for terms
     * that cancel. */
    bool lenient;
} Reference;

/* The scalars that fall outside a limit, and the first of them. */
typedef struct {
    size_t count;
    size_t element; /* from 0 */
    PartName part;
    char actual[32], expected[32];
} Mismatch;

/* How the errors of the values that differ at all are spread, each as a fraction of its size. */
typedef struct {
    size_t count;
    double total, largest;
    double upward;  /* their sum with their signs */
    double outward; /* the same, where an error that adds to the value or its update is positive */
} ErrorSpread;

typedef struct {
    Mismatch wrong;
    Mismatch doubtful; /* too far off to be called right, but rounding might have done it */

    /* Only for a `typical` reference: */
    Mismatch wrong_update; /* near enough for the value's size, but not for that of its update */
    double worst;          /* the least `relative` under which all would be right */
    ErrorSpread spread;    /* measured only if something is amiss */
    bool is_blind; /* a lane differs, and would pass as well if it were zeroed or left as it was */
    PartName blind_part;
} Differences;

/* The error, as a fraction of its size, up to which a `typical` real is right by default. */
double compare_default_tolerance(Scalar scalar);

bool compare_arrays(const Array *actual, const Reference *reference, Differences *differences,
                    Error *error);

#endif
