// One item for each element of C. A work-group walks along A and down B, and shares one square
// tile of each through local memory, so that it reads every element from global memory once.
//
//                        +---+
//                        | 1 |
//                        +---+ B
//                        | 2 |
//                        +---+
//            +---+---+   +---+
//          A | 1 | 2 |   | C | TILE
//            +---+---+   +---+

#include "product.h"

#ifndef TILE
#define TILE 16 // the side of a tile and of the work-group
#endif

kernel __attribute__((reqd_work_group_size(TILE, TILE, 1))) void multiply(PRODUCT_PARAMETERS) {
    local real a_tile[TILE][TILE], b_tile[TILE][TILE];
    const Product p = PRODUCT(get_group_id(2));
    const size_t x = get_local_id(0), y = get_local_id(1);
    const size_t column = get_global_id(0), row = get_global_id(1);
    real sum = 0;
    for (size_t first = 0; first < p.k; first += TILE) {
        const bool in_a = row < p.a.count && first + x < p.k;
        const bool in_b = column < p.b.count && first + y < p.k;
        a_tile[y][x] = in_a ? *term_of(p.a, row, first + x) : 0;
        b_tile[y][x] = in_b ? *term_of(p.b, column, first + y) : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED(term, TILE) {
            sum += a_tile[y][term] * b_tile[term][x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    write_one(&p, row, column, sum);
}
