/* Whether two batches of matrices share an element. */
#ifndef HMEM_GEMM_OVERLAP_H
#define HMEM_GEMM_OVERLAP_H

#include "gemm/call.h"

/* Whether C shares an element with an input of a simplified call, given that both lie in the same
 * memory and that their arrays start at these elements of it. Blocks of one matrix whose rows only
 * interleave share none. */
bool overlaps_result(const Call *call, size_t c_start, int input, size_t input_start);

#endif
