/* Checks a matrix product against a reference in double precision, for far less than it cost. */
#ifndef HMEM_GEMM_PRODUCT_CHECK_H
#define HMEM_GEMM_PRODUCT_CHECK_H

#include "core/array.h"

typedef struct {
    const Array *a, *b, *c; /* c should be a·b; arrays of three dimensions are a batch */
    bool transpose_a, transpose_b;
    double tolerance;  /* relative to |a|·|b|; 0 for what rounding can do to these operands */
    size_t exact_rows; /* how many rows of each product to recompute; 0 for as many as are cheap */
} Product;

typedef enum { PRODUCT_RIGHT, PRODUCT_UNDECIDED, PRODUCT_WRONG } ProductOutcome;

typedef struct {
    ProductOutcome outcome;
    double largest_error;        /* relative to |a|·|b| */
    size_t product, row, column; /* of the element behind any other outcome, from 0 */
    double actual, expected;
} ProductVerdict;

bool check_product(const Product *product, ProductVerdict *verdict, Error *error);

#endif
