/* OpenCL C's scalar types, and conversion of runs of them to and from 64 bits. */
#ifndef HMEM_CORE_SCALAR_H
#define HMEM_CORE_SCALAR_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    SCALAR_CHAR,
    SCALAR_UCHAR,
    SCALAR_SHORT,
    SCALAR_USHORT,
    SCALAR_INT,
    SCALAR_UINT,
    SCALAR_LONG,
    SCALAR_ULONG,
    SCALAR_HALF,
    SCALAR_FLOAT,
    SCALAR_DOUBLE,
    SCALAR_COUNT,
} Scalar;

typedef struct {
    const char *name;
    size_t size;
    int64_t min; /* of an integer */
    uint64_t max;
    double largest, epsilon, tiniest; /* of a real; all 0 for an integer */
} ScalarInfo;

extern const ScalarInfo scalars[SCALAR_COUNT];

static inline bool scalar_is_real(Scalar scalar) {
    return scalar >= SCALAR_HALF;
}

/* Bulk loops convert this many at a time, on the stack. */
enum { SCALAR_BLOCK = 512 };

/* `data` need not be aligned. Reals load from any scalar and store only to reals; integers, as
 * two's complement bits, load from and store (truncating) to integers only. */
void scalar_load_reals(Scalar scalar, const void *data, double *values, size_t count);
void scalar_store_reals(Scalar scalar, void *data, const double *values, size_t count);
void scalar_load_integers(Scalar scalar, const void *data, uint64_t *values, size_t count);
void scalar_store_integers(Scalar scalar, void *data, const uint64_t *values, size_t count);

/* Whether a whole number lies in an integer type's range; if so, its bits. */
bool scalar_from_real(Scalar scalar, double value, uint64_t *bits);

/* Whether the integer `bits` of type `from` lies in the range of `to`. */
bool scalar_holds(Scalar to, Scalar from, uint64_t bits);

/* Whether a real would keep its size as `scalar`, rather than become infinite. */
static inline bool scalar_holds_real(Scalar scalar, double value) {
    const ScalarInfo *info = &scalars[scalar];
    /* Values a little past the largest still round down to it. */
    return fabs(value) <= info->largest * (1 + info->epsilon / 4) || !isfinite(value);
}

#endif
