/* The rules of the reference BLAS for the arguments of hmem_gemm. */
#ifndef HMEM_GEMM_BLAS_H
#define HMEM_GEMM_BLAS_H

#include "gemm/call.h"
#include "hmem.h"

/* Checks the arguments but the buffers, and gives the same product as a simplified row-major
 * call. */
bool blas_to_call(const hmem_product *product, Call *call, Error *error);

/* Checks the buffers of that call, and lists them in its order. One that is not used is NULL. */
bool blas_buffers(const hmem_product *product, cl_context context, Call *call,
                  cl_mem buffers[MATRICES], Error *error);

#endif
