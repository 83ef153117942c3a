// A work-item's block of cells in registers, for blocks.cl and columns.cl. The blocks of a
// work-group make one plane of its tile, and only their rims cross local memory:
//
//   r r r r r
//   r . . . r      r: the rim, `radius` cells wide, which the neighbouring blocks read
//   r . . . r
//   r r r r r
//
// Registers need constant indices, so every loop over a block is unrolled. They all run to the
// largest block's size, and the compiler drops the part that a smaller one does not use.
//
// The host defines:
//   GRID_WIDTH, GRID_HEIGHT, GRID_DEPTH  the arguments again, so that wrapping needs no division
//   GROUP_X, GROUP_Y        the work-group; fewer work-items have less rim, and hide less latency
//   MAX_COLUMNS, MAX_ROWS   the largest block
//   TILE_X, TILE_Y          the cells of a plane that a work-group delivers
//   HALO_X, HALO_Y          the cells that it holds before those; 0 where a tile spans the grid

#include "step.cl"

#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

#define GROUP_ITEMS (GROUP_X * GROUP_Y)
#define GRID_SIZE step_point(GRID_WIDTH, GRID_HEIGHT, GRID_DEPTH)
#define RIM_CELLS(columns, rows)                                                                   \
    ((columns) * (rows)-GREATER((columns)-2 * RADIUS_X, 0) * GREATER((rows)-2 * RADIUS_Y, 0))

// Every (i, j) of a block and of a margin around it.
#define FOR_BLOCK(block, margin_x, margin_y)                                                       \
    UNROLLED for (int j = -(margin_y); j < MAX_ROWS + (margin_y); j++)                             \
        UNROLLED for (int i = -(margin_x); i < MAX_COLUMNS + (margin_x);                           \
                      i++) if (j < (block).rows + (margin_y) && i < (block).columns + (margin_x))

// A work-item's share of a plane, and its corner in the tile.
typedef struct {
    int columns, rows, left, top;
} BlockShape;

// A block's cells, with a margin for its neighbours'.
typedef struct {
    Element cells[MAX_ROWS + 2 * RADIUS_Y][MAX_COLUMNS + 2 * RADIUS_X];
} BlockCells;
#define CELL(plane, i, j) (plane).cells[(j) + RADIUS_Y][(i) + RADIUS_X]

// The cell at (i, j) of a block. `planes` is a ring of RING_PLANES, with dz = -RADIUS_Z at
// `oldest`.
struct Around {
    const BlockCells *planes;
    int oldest, i, j;
    StepPoint position;
};

#define CELL_AROUND(around, dx, dy, dz)                                                            \
    CELL((around)->planes[((around)->oldest + RADIUS_Z + (dz)) % RING_PLANES], (around)->i + (dx), \
         (around)->j + (dy))

// From the tile's coordinates to the grid's.
INLINE int grid_x(int column) {
    return (int)get_group_id(0) * TILE_X - HALO_X + column;
}
INLINE int grid_y(int row) {
    return (int)get_group_id(1) * TILE_Y - HALO_Y + row;
}

// As onto_axis, for a position that is at most `halo` before the grid; unsigned is much cheaper.
INLINE uint onto_grid(int boundary, int position, int size, int halo) {
    if (boundary != BOUNDARY_PERIODIC)
        return clamp(position, 0, size - 1);
    return (uint)(position + CEIL_DIV(halo, size) * size) % (uint)size;
}

INLINE bool in_block(BlockShape block, int i, int j, int inset_x, int inset_y) {
    return i >= inset_x && i < block.columns - inset_x && j >= inset_y && j < block.rows - inset_y;
}

// Where the rim cell at (i, j) is kept; it may be a neighbour's. The same cell of every block lies
// side by side, so no access has a bank conflict. The outermost blocks read from the opposite side
// of the work-group, which is right where the tile spans a periodic grid, and harmless elsewhere.
// Without such a span, the end of a row of blocks leads on to the next row.
INLINE int rim_index(BlockShape block, int i, int j) {
    const int blocks_x = (i + RADIUS_X * block.columns) / block.columns - RADIUS_X;
    const int blocks_y = (j + RADIUS_Y * block.rows) / block.rows - RADIUS_Y;
    uint owner_x = (uint)get_local_id(0) + RADIUS_X * GROUP_ITEMS + blocks_x;
    if (HALO_X == 0)
        owner_x %= GROUP_X;
    const uint owner_y = (uint)get_local_id(1) + RADIUS_Y * GROUP_Y + blocks_y;
    i -= blocks_x * block.columns;
    j -= blocks_y * block.rows;
    const int inner_columns = GREATER(block.columns - 2 * RADIUS_X, 0);
    const int inner_rows = GREATER(block.rows - 2 * RADIUS_Y, 0);
    const int inner_rows_passed = LESSER(GREATER(j - RADIUS_Y + (i >= RADIUS_X), 0), inner_rows);
    const int slot = j * block.columns + i - inner_rows_passed * inner_columns;
    return slot * GROUP_ITEMS + (owner_y * GROUP_X + owner_x) % GROUP_ITEMS;
}

INLINE void publish_rim(local Element *rims, BlockShape block, const BlockCells *plane) {
    FOR_BLOCK(block, 0, 0) {
        if (!in_block(block, i, j, RADIUS_X, RADIUS_Y))
            rims[rim_index(block, i, j)] = CELL(*plane, i, j);
    }
}

// Fills the margin. The compiler drops the loads of cells that the step does not read.
INLINE void fetch_margin(local const Element *rims, BlockShape block, BlockCells *plane) {
    FOR_BLOCK(block, RADIUS_X, RADIUS_Y) {
        if (!in_block(block, i, j, 0, 0))
            CELL(*plane, i, j) = rims[rim_index(block, i, j)];
    }
}

// Whether an offset leads off the grid from a position on it. In this form the compiler can rule
// out most cells of a block by the low bits of their positions.
INLINE bool leads_off_axis(int position, int offset, int size) {
    return offset < 0 ? (uint)position < (uint)-offset : (uint)(size - 1 - position) < (uint)offset;
}

INLINE int near_axis_end(int position, int reach, int size) {
    return leads_off_axis(position, -reach, size) || leads_off_axis(position, reach, size);
}

// An offset that is `back` cells shorter.
INLINE int drawn_back(int offset, int back) {
    return offset < 0 ? offset + back : offset - back;
}

// Whether a clamped axis shortens an offset by `back` cells or more.
INLINE bool is_drawn_back(int position, int offset, int back, int size) {
    return back == 0 || ((offset >= back || -offset >= back) &&
                         leads_off_axis(position, drawn_back(offset, back - 1), size));
}

// Registers cannot be indexed by a position, so a clamped read chooses among the cells on its way.
INLINE Element look(const Around *around, int dx, int dy, int dz) {
#define FOR_BACK(back, boundary, radius)                                                           \
    UNROLLED for (int back = 0; back <= (boundary == BOUNDARY_CLAMP ? radius : 0); back++)
    const StepPoint position = around->position;
    Element value = CELL_AROUND(around, dx, dy, dz);
#if STEP_BOUNDARY_X == BOUNDARY_CLAMP || STEP_BOUNDARY_Y == BOUNDARY_CLAMP ||                      \
    STEP_BOUNDARY_Z == BOUNDARY_CLAMP
    FOR_BACK(z, STEP_BOUNDARY_Z, RADIUS_Z)
    FOR_BACK(y, STEP_BOUNDARY_Y, RADIUS_Y) FOR_BACK(x, STEP_BOUNDARY_X, RADIUS_X) {
        const Element nearer =
            CELL_AROUND(around, drawn_back(dx, x), drawn_back(dy, y), drawn_back(dz, z));
        if (is_drawn_back(position.x, dx, x, GRID_WIDTH) &&
            is_drawn_back(position.y, dy, y, GRID_HEIGHT) &&
            is_drawn_back(position.z, dz, z, GRID_DEPTH))
            value = nearer;
    }
#endif
    if ((STEP_BOUNDARY_X == BOUNDARY_ZERO && leads_off_axis(position.x, dx, GRID_WIDTH)) ||
        (STEP_BOUNDARY_Y == BOUNDARY_ZERO && leads_off_axis(position.y, dy, GRID_HEIGHT)) ||
        (STEP_BOUNDARY_Z == BOUNDARY_ZERO && leads_off_axis(position.z, dz, GRID_DEPTH)))
        value = zero_element();
    return value;
}

// Whether a position can still affect the result, along one axis of a tile that starts at `low`.
INLINE bool matters_along(int boundary, int position, int low, int tile, int halo, int size) {
    return on_axis(position - low + halo, tile + 2 * halo) &&
           (boundary == BOUNDARY_PERIODIC || on_axis(position, size));
}

// The nearest cell that is on the grid and in no wall, along one axis.
INLINE int stepped_position(int boundary, int wall, int position, int size, int halo) {
    return wall > 0 ? clamp(position, wall, size - 1 - wall)
                    : onto_grid(boundary, position, size, halo);
}

// Which pass a plane of blocks is making, and where.
typedef struct {
    int stage, t;
    int remaining; // passes after this one
    int z, halo_z; // as for onto_grid
    bool matters;  // whether the plane can still affect the result
} BlockPass;

// Takes a block through one pass, from `planes` as in Around. A cell in a wall or past the
// useful halo is stepped like the rest, which costs less than a branch. So the step is given the
// position of a cell that it is meant for, and what it reads on seeing rubbish is not reported.
INLINE void step_block(BlockCells *after, const BlockCells *planes, int oldest, BlockShape block,
                       BlockPass pass, uint *overreach STEP_PARAMETERS) {
    FOR_BLOCK(block, 0, 0) {
        const StepPoint position =
            step_point(grid_x(block.left + i), grid_y(block.top + j), pass.z);
        const StepPoint cell = step_point(
            stepped_position(STEP_BOUNDARY_X, WALL_X, position.x, GRID_WIDTH, HALO_X),
            stepped_position(STEP_BOUNDARY_Y, WALL_Y, position.y, GRID_HEIGHT, HALO_Y),
            stepped_position(STEP_BOUNDARY_Z, WALL_Z, position.z, GRID_DEPTH, pass.halo_z));
        const Around around = {planes, oldest, i, j, position};
        uint reach = 0;
        const Element stepped =
            apply_step(pass.stage, &around, &reach, cell, pass.t, GRID_SIZE STEP_ARGUMENTS);
        const bool kept = near_axis_end(position.x, WALL_X, GRID_WIDTH) |
                          near_axis_end(position.y, WALL_Y, GRID_HEIGHT) |
                          near_axis_end(position.z, WALL_Z, GRID_DEPTH);
        CELL(*after, i, j) = kept ? CELL_AROUND(&around, 0, 0, 0) : stepped;
        if (reach > *overreach && pass.matters && !kept &&
            matters_along(STEP_BOUNDARY_X, position.x, grid_x(HALO_X), TILE_X,
                          RADIUS_X * pass.remaining, GRID_WIDTH) &&
            matters_along(STEP_BOUNDARY_Y, position.y, grid_y(HALO_Y), TILE_Y,
                          RADIUS_Y * pass.remaining, GRID_HEIGHT))
            *overreach = reach;
    }
}
