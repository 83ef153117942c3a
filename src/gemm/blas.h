/* The arguments of hmem_sgemm and its kin, and the rules of the reference BLAS for them. */
#ifndef HMEM_GEMM_BLAS_H
#define HMEM_GEMM_BLAS_H

#include "gemm/call.h"

typedef struct {
    cl_mem buffer;
    Placement at;
} BlasMatrix;

typedef struct {
    bool is_double;
    int layout, trans_a, trans_b;
    size_t m, n, k, count;
    double alpha, beta;
    BlasMatrix a, b, c;
} BlasArguments;

/* Checks every argument, and gives the same product as a simplified row-major call. A buffer that
 * is not used becomes NULL. */
bool blas_to_call(const BlasArguments *arguments, cl_context context, Call *call,
                  cl_mem buffers[MATRICES], Error *error);

#endif
