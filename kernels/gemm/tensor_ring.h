// The main loop of tensor.cl for one form of split.h. It is included once for each, with:
//
//     RING(name)     the prefix of what it defines
//     PARTS          how many parts an element has, and PART_TYPE their type in PTX
//     RING_DEPTH     slabs in a step
//     RING_STAGES    steps in local memory

// In a stage, each slab has the tile's columns and then its rows. Sizes count uint4.
#define UNIT_SIZE (PARTS * PART_SIZE)
#define COLUMNS_SIZE (TILE_N / 8 * UNIT_SIZE)
#define ROWS_SIZE (TILE_M / 8 * UNIT_SIZE)
#define SLAB_SIZE (COLUMNS_SIZE + ROWS_SIZE)
#define STAGE_SIZE (RING_DEPTH * SLAB_SIZE)

// Some terms of a tile's lines. They start with a step, and end with one or with the padding.
INLINE Source RING(source)(global const uint4 *form, uint lines, uint first_column, uint first_row,
                           uint first_term, uint terms) {
    return (Source){form + place_of_run(PARTS, lines, first_column, first_term / 8),
                    form + place_of_run(PARTS, lines, first_row, first_term / 8),
                    (size_t)(lines / 8) * UNIT_SIZE, (terms - 1) / (16 * RING_DEPTH) + 1};
}

#if WGMMA
#include "tensor_wgmma.h"
#else
#include "tensor_mma.h"
#endif

#undef RING
#undef PARTS
#undef PART_TYPE
#undef RING_DEPTH
#undef RING_STAGES
