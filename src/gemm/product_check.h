/* Checks a matrix product against a reference in double precision, for far less than it cost. */
#ifndef HMEM_GEMM_PRODUCT_CHECK_H
#define HMEM_GEMM_PRODUCT_CHECK_H

#include "core/array.h"

typedef struct {
    const Array *a, *b, *c; /* c should be a·b */
    double tolerance;       /* relative to |a|·|b|; 0 for what rounding can do */
    bool random_inputs; /* their errors cancel, and grow only with the root of the sum's length */
    size_t exact_rows;  /* how many rows `largest_error` covers; 0 for as many as are cheap */
} Product;

typedef struct {
    double largest_error; /* relative to |a|·|b| */
    bool is_wrong;
    size_t row, column; /* of a wrong element, from 0 */
    double actual, expected;
} ProductVerdict;

bool check_product(const Product *product, ProductVerdict *verdict, Error *error);

#endif
