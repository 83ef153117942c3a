/* How far rounding can move a sum of given terms, in the orders in which kernels add them. */
#ifndef HMEM_GEMM_ROUNDING_H
#define HMEM_GEMM_ROUNDING_H

#include <stdbool.h>
#include <stddef.h>

/* What rounding errors of random signs stay under. `magnitude` is the sum of the terms' sizes, and
 * `peak` is the size of the largest partial sum. */
double usual_rounding(size_t count, double magnitude, double peak, double epsilon);

/* Whether rounding can explain an error beyond the usual, as it can where the errors all lean one
 * way, or where interleaved partial sums grow larger than those taken in order. */
bool rounding_explains(double error, const double *terms, size_t count, double magnitude,
                       double epsilon);

#endif
