// One plane of a tile in local memory, for tiles.cl and planes.cl: any radius, any element. A
// work-group loads its tile with a halo of radius * passes cells and never hears from another. Each
// pass spoils one more ring of the halo, so each computes less:
//
//   +-------------------+
//   |  pass 1           |      Along an axis that one tile spans there is no halo, only `radius`
//   |  +-------------+  |      ghost cells, which are copied from the grid's cells after each
//   |  |  pass 2     |  |      pass.
//   |  |  +-------+  |  |
//   |  |  | tile  |  |  |      The edge of a clamped or zero grid has ghost cells too, so at() is
//   |  |  +-------+  |  |      a plain load everywhere and a CPU can vectorise the rows.
//   |  +-------------+  |
//   +-------------------+

#include "step.cl"

// The work-group. A CPU is best with one work-item, which walks along the rows.
#ifndef GROUP_X
#define GROUP_X 1
#endif
#ifndef GROUP_Y
#define GROUP_Y 1
#endif

#define ITEM_X (GROUP_X == 1 ? 0 : (int)get_local_id(0))
#define ITEM_Y (GROUP_Y == 1 ? 0 : (int)get_local_id(1))

// The work-items share out the positions from `low` up to `high`.
#define FOR_COLUMNS(x, low, high) ALONG_ROW for (int x = (low) + ITEM_X; x < (high); x += GROUP_X)
#define FOR_ROWS(y, low, high) for (int y = (low) + ITEM_Y; y < (high); y += GROUP_Y)

// One axis of a work-group's tile, in the grid's coordinates.
typedef struct {
    int boundary, radius;
    int size;           // of the grid
    int low, high;      // the cells to deliver
    int origin, length; // what local memory holds
    bool spans;         // there is no halo
    bool ghosts;        // positions off the grid are copied, not computed
} TileAxis;

typedef struct {
    int low, high;
} CellRange;

// How many cells lie between a plane and each of its neighbours, from dz = -RADIUS_Z on.
typedef int PlaneOffsets[2 * RADIUS_Z + 1];

struct Around {
    local const Element *centre;
    const int *planes;
    int pitch;
    StepPoint cell, size;
};

INLINE Element look(const Around *around, int dx, int dy, int dz) {
    if (STEP_RADIUS != ANY_RADIUS)
        return around->centre[around->planes[RADIUS_Z + dz] + dy * around->pitch + dx];
    // The tile is the whole grid, without ghosts.
    const StepPoint cell = around->cell, size = around->size;
    const StepPoint position = step_point(cell.x + dx, cell.y + dy, cell.z + dz);
    if (reads_as_zero(position, size))
        return zero_element();
    return around->centre[(int)(index_in_grid(stand_in_cell(position, size), size) -
                                index_in_grid(cell, size))];
}

INLINE TileAxis tile_axis(int boundary, int radius, int size, int low, int tile, bool spans,
                          int passes) {
    const int high = min(low + tile, size), halo = spans ? radius : radius * passes;
    const bool ghosts = spans || boundary != BOUNDARY_PERIODIC;
    const TileAxis axis = {boundary, radius, size, low, high, low - halo, high - low + 2 * halo,
                           spans,    ghosts};
    return axis;
}

INLINE TileAxis tile_across(StepPoint size, int tile, int passes) {
    const bool spans = tile >= size.x;
    return tile_axis(STEP_BOUNDARY_X, RADIUS_X, size.x, spans ? 0 : get_group_id(0) * tile, tile,
                     spans, passes);
}

INLINE TileAxis tile_down(StepPoint size, int tile, int passes) {
    const bool spans = tile >= size.y;
    return tile_axis(STEP_BOUNDARY_Y, RADIUS_Y, size.y, spans ? 0 : get_group_id(1) * tile, tile,
                     spans, passes);
}

// The cells that have to be computed when `remaining` passes follow.
INLINE CellRange needed(TileAxis axis, int remaining) {
    const int halo = axis.spans ? 0 : axis.radius * remaining;
    const CellRange all = {axis.low - halo, axis.high + halo};
    const CellRange on_grid = {max(all.low, 0), min(all.high, axis.size)};
    return axis.ghosts ? on_grid : all;
}

INLINE int tile_index(TileAxis across, TileAxis down, int x, int y) {
    return (y - down.origin) * across.length + x - across.origin;
}

INLINE void tile_barrier(void) {
    if (GROUP_X * GROUP_Y > 1)
        barrier(CLK_LOCAL_MEM_FENCE);
}

// Loads the plane at z, which may lie off the grid.
INLINE void load_tile_plane(local Element *UNALIASED plane, global const Element *UNALIASED source,
                            TileAxis across, TileAxis down, int z, StepPoint size) {
    const int end = across.origin + across.length;
    const int low = max(across.origin, 0), high = min(end, size.x);
    FOR_ROWS(y, down.origin, down.origin + down.length) {
        const int to = tile_index(across, down, 0, y);
        const long from = index_in_grid(stand_in_cell(step_point(0, y, z), size), size);
        const bool blank = reads_as_zero(step_point(0, y, z), size);
        // The part on the grid has a loop of its own, which a CPU can vectorise.
        FOR_COLUMNS(x, low, high) {
            plane[to + x] = blank ? zero_element() : source[from + x];
        }
        ALONG_EDGE for (int off = across.origin - low + ITEM_X; off < end - high; off += GROUP_X) {
            const int x = off < 0 ? low + off : high + off;
            plane[to + x] = read_grid(source, step_point(x, y, z), size);
        }
    }
}

INLINE void store_tile_plane(global Element *UNALIASED target, local const Element *UNALIASED plane,
                             TileAxis across, TileAxis down, int z, StepPoint size) {
    FOR_ROWS(y, down.low, down.high) {
        const long to = index_in_grid(step_point(0, y, z), size);
        FOR_COLUMNS(x, across.low, across.high) {
            target[to + x] = plane[tile_index(across, down, x, y)];
        }
    }
}

// The plane that at() reads above and below a grid whose boundary along z is zero.
INLINE void clear_tile_plane(local Element *plane, int cells) {
    if (RADIUS_Z > 0 && STEP_BOUNDARY_Z == BOUNDARY_ZERO) {
        for (int i = ITEM_Y * GROUP_X + ITEM_X; i < cells; i += GROUP_X * GROUP_Y)
            plane[i] = zero_element();
    }
}

// How many ghost cells lie before (`low`) and after (`high`) a range. Nothing reads past a wall.
INLINE CellRange ghost_counts(TileAxis axis, int remaining) {
    const CellRange range = needed(axis, remaining);
    const bool ghosts = axis.ghosts && axis.boundary != BOUNDARY_FIXED;
    const CellRange counts = {ghosts && range.low == 0 ? min(axis.radius, -axis.origin) : 0,
                              ghosts && range.high == axis.size
                                  ? min(axis.radius, axis.origin + axis.length - axis.size)
                                  : 0};
    return counts;
}

// Fills the ghost columns of `count` planes, then their ghost rows with the corners.
INLINE void copy_ghosts(local Element *planes, int count, TileAxis across, TileAxis down,
                        int remaining) {
#define AT_PLANE(x, y) planes[z * across.length * down.length + tile_index(across, down, x, y)]
    if (RADIUS_X == 0)
        return;
    const CellRange columns = needed(across, remaining), rows = needed(down, remaining);
    const CellRange sides = ghost_counts(across, remaining), ends = ghost_counts(down, remaining);
    for (int z = 0; z < count; z++) {
        ALONG_EDGE for (int ghost = -sides.low; ghost < sides.high; ghost++) {
            const int x = ghost < 0 ? ghost : across.size + ghost;
            const int original = onto_axis(STEP_BOUNDARY_X, x, across.size);
            for (int y = rows.low + ITEM_Y * GROUP_X + ITEM_X; y < rows.high;
                 y += GROUP_X * GROUP_Y)
                AT_PLANE(x, y) =
                    STEP_BOUNDARY_X == BOUNDARY_ZERO ? zero_element() : AT_PLANE(original, y);
        }
    }
    tile_barrier();
    if (RADIUS_Y == 0)
        return;
    for (int z = 0; z < count; z++) {
        FOR_ROWS(ghost, -ends.low, ends.high) {
            const int y = ghost < 0 ? ghost : down.size + ghost;
            const int original = onto_axis(STEP_BOUNDARY_Y, y, down.size);
            FOR_COLUMNS(x, columns.low - sides.low, columns.high + sides.high) {
                AT_PLANE(x, y) =
                    STEP_BOUNDARY_Y == BOUNDARY_ZERO ? zero_element() : AT_PLANE(x, original);
            }
        }
    }
    tile_barrier();
#undef AT_PLANE
}

// Takes the plane at z, on the grid, from `before` to `after` by one stage. Returns the overreach.
INLINE uint step_tile_plane(local const Element *UNALIASED before, local Element *UNALIASED after,
                            const int *planes, TileAxis across, TileAxis down, int z, int remaining,
                            int stage, int t, StepPoint size STEP_PARAMETERS) {
    const CellRange columns = needed(across, remaining), rows = needed(down, remaining);
    uint overreach = 0;
    FOR_ROWS(row, rows.low, rows.high) {
        const int y = onto_axis(STEP_BOUNDARY_Y, row, size.y);
        const int row_start = tile_index(across, down, 0, row);
        // The cells before `low` and from `high` on are in a wall.
        int low = WALL_X > 0 ? clamp(WALL_X, columns.low, columns.high) : columns.low;
        if (in_axis_wall(WALL_Y, y, size.y) || in_axis_wall(WALL_Z, z, size.z))
            low = columns.high;
        const int high = WALL_X > 0 ? clamp(size.x - WALL_X, low, columns.high) : columns.high;
        FOR_COLUMNS(column, low, high) {
            const StepPoint cell = step_point(onto_axis(STEP_BOUNDARY_X, column, size.x), y, z);
            const Around around = {before + row_start + column, planes, across.length, cell, size};
            after[row_start + column] =
                apply_step(stage, &around, &overreach, cell, t, size STEP_ARGUMENTS);
        }
        ALONG_EDGE for (int kept = columns.low - low + ITEM_X; kept < columns.high - high;
                        kept += GROUP_X) {
            const int index = row_start + (kept < 0 ? low : high) + kept;
            after[index] = before[index];
        }
    }
    return overreach;
}
