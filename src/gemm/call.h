/* One call of C = alpha·A·B + beta·C on row-major matrices, apart from their storage. */
#ifndef HMEM_GEMM_CALL_H
#define HMEM_GEMM_CALL_H

#include "core/error.h"

/* The kernels count rows, columns, terms and products in 32 bits. */
#define MAX_SIDE ((size_t)1 << 30)

/* What a plan depends on. lua/hmem/gemm/problem.lua describes the fields. */
typedef struct {
    size_t m, n, k, count;
    bool is_double, transpose_a, transpose_b, aligned, write_only;
} Request;

/* Where a batch of matrices lies in an array, in elements. */
typedef struct {
    size_t offset, pitch, stride;
} Placement;

enum { MATRIX_C, MATRIX_A, MATRIX_B, MATRICES }; /* in the order of the kernels' parameters */

typedef struct {
    Request request;
    Placement at[MATRICES];
    double alpha, beta;
} Call;

/* The sides of a matrix as it is stored. */
size_t call_rows(const Call *call, int matrix);
size_t call_columns(const Call *call, int matrix);

size_t call_element_size(const Call *call);

/* Whether a simplified call touches a matrix at all. */
bool call_uses(const Call *call, int matrix);

/* Drops what cannot affect the result, so that equal calls share a plan, and sets `aligned`.
 * Afterwards k is 0 if A and B are not to be read, and `count` is 0 if there is nothing to do. */
bool call_simplify(Call *call, Error *error);

#endif
