/* Normally distributed values from random bits, by Box and Muller's transform. */
#ifndef HMEM_CORE_NORMAL_H
#define HMEM_CORE_NORMAL_H

#include <stddef.h>

/* Each value is made from a fraction and a turn, both in [0, 1). `count` is at most SCALAR_BLOCK.
 */
void normal_doubles(const double *fractions, const double *turns, double *values, size_t count);

/* Quicker, and gives values that round to the same floats as those of normal_doubles. */
void normal_floats(const double *fractions, const double *turns, double *values, size_t count);

#endif
