/* The product that three arrays stand for. */
#ifndef HMEM_GEMM_SHAPES_H
#define HMEM_GEMM_SHAPES_H

#include "core/array.h"
#include "gemm/call.h"

/* Fills in the sides and placements of a call whose transposes are set. An array of three
 * dimensions is a batch, and a two-dimensional input is shared by all of its products. */
bool shapes_to_call(const Array *const arrays[MATRICES], Call *call, Error *error);

#endif
