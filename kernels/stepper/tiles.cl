// Many steps a launch on a tile that lies in local memory whole, through the grid's full depth.
// local_plane.cl draws one plane of it. A small grid is a single tile, and folds without limit.

#include "local_plane.cl"

// `tiles` holds the tile with its halo twice, for even and odd passes, and then the plane of zeros.
kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void
advance(KERNEL_PARAMETERS, int tile_width, int tile_height, local Element *tiles) {
#ifdef GRID_WIDTH // one tile of a known size: on a GPU, indices would cost more than the step
    width = tile_width = GRID_WIDTH;
    height = tile_height = GRID_HEIGHT;
    depth = GRID_DEPTH;
#endif
    const StepPoint size = step_grid_size(width, height, depth);
    const int start = first_step(state, parity), passes = steps * STEP_STAGES;
    const TileAxis across = tile_across(size, tile_width, passes);
    const TileAxis down = tile_down(size, tile_height, passes);
    const int plane_cells = across.length * down.length, cells = plane_cells * size.z;
    uint overreach = 0;

    clear_tile_plane(tiles + 2 * cells, plane_cells);
    for (int z = 0; z < size.z; z++)
        load_tile_plane(tiles + z * plane_cells, source, across, down, z, size);
    tile_barrier();

    for (int pass = 0; pass < passes; pass++) {
        // Two pointers that are swapped would be simpler, but Intel's compiler hangs on them.
        const int before = pass % 2 * cells, after = cells - before;
        const int remaining = passes - pass - 1, t = start + pass / STEP_STAGES;
        for (int z = 0; z < size.z; z++) {
            const int own = before + z * plane_cells;
            PlaneOffsets planes;
            for (int dz = -RADIUS_Z; dz <= RADIUS_Z; dz++) {
                const int other = dz == 0 ? z : onto_axis(STEP_BOUNDARY_Z, z + dz, size.z);
                const bool blank = dz != 0 && reads_as_zero(step_point(0, 0, z + dz), size);
                planes[RADIUS_Z + dz] = blank ? 2 * cells - own : (other - z) * plane_cells;
            }
            WITH_STAGE(pass % STEP_STAGES) {
                overreach =
                    max(overreach,
                        step_tile_plane(tiles + own, tiles + after + z * plane_cells, planes,
                                        across, down, z, remaining, stage, t, size STEP_ARGUMENTS));
            }
        }
        tile_barrier();
        copy_ghosts(tiles + after, size.z, across, down, remaining);
    }

    for (int z = 0; z < size.z; z++)
        store_tile_plane(target, tiles + passes % 2 * cells + z * plane_cells, across, down, z,
                         size);
    end_launch(state, parity, start + steps, overreach);
}
