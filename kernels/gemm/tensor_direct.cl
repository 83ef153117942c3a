// fp32 on tensor cores with no packing, for products that are too small, too skinny or too many to
// repay it. direct.h draws the tile.

#ifndef WARPS
#define WARPS 4 // warps in a work-group; 4 or 8
#endif
#ifndef TILE_N
#define TILE_N 64 // columns for a work-group; 16, 32, 48, 64 or 128
#endif

#include "direct.h"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void multiply(PRODUCT_PARAMETERS,
                                                                        uint4 grid) {
    local uint4 stages[DIRECT_SCRATCH] __attribute__((aligned(128)));
    DECLARE_PRODUCT_REGISTERS();
    const Place place = place_in(grid);
    const Product p = part_of(PRODUCT(place.product), place, grid, workspace);
    const uint down = SWAP ? place.across : place.down, across = SWAP ? place.down : place.across;
    multiply_directly(&p, down * 16 * WARPS, across * TILE_N, stages);
}
