// One item for each element of C, reading its row of A and column of B from global memory.

#include "product.h"

kernel void multiply(PRODUCT_PARAMETERS) {
    const Product p = PRODUCT(get_global_id(2));
    const size_t column = get_global_id(0), row = get_global_id(1);
    const uint m = p.a.count, n = p.b.count, k = p.k;
    if (row >= m || column >= n)
        return;
    real sum = 0;
    for (size_t term = 0; term < k; term++)
        sum += *term_of(p.a, row, term) * *term_of(p.b, column, term);
    write_inside(&p, row, column, sum);
}
