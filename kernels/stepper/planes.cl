// Many steps a launch on a 3-D grid, whose planes stream through local memory. A plane of pass k
// needs 2 * radius + 1 planes of pass k - 1, so each pass keeps a ring of that many and runs
// `radius` planes behind the one before. With a radius of 1:
//
//   z ->       . . . . . . . .
//   loaded             # # N        Each turn loads a plane, makes a new one (N) in every ring,
//   pass 1           # # N          and stores the last. The tile can be as deep as the grid, and
//   pass 2         # # N            memory is read and written once for all the passes.
//   pass 3           N
//
// local_plane.cl draws a plane with its halo. The tile has a halo along z as well.

#include "local_plane.cl"

#define RING_PLANES (2 * RADIUS_Z + 1)

// Which plane of local memory holds z after `done` passes. Plane 0 holds the result, the rings
// follow, and the plane of zeros comes last.
INLINE int ring_plane(TileAxis deep, int done, int z) {
    return 1 + done * RING_PLANES + (z - deep.origin) % RING_PLANES;
}

INLINE bool in_cell_range(CellRange range, int position) {
    return position >= range.low && position < range.high;
}

kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void
advance(KERNEL_PARAMETERS, int tile_width, int tile_height, int tile_depth, local Element *rings) {
    const StepPoint size = step_grid_size(width, height, depth);
    const int start = first_step(state, parity), passes = steps * STEP_STAGES;
    const TileAxis across = tile_across(size, tile_width, passes);
    const TileAxis down = tile_down(size, tile_height, passes);
    const TileAxis deep = tile_axis(STEP_BOUNDARY_Z, RADIUS_Z, size.z, get_group_id(2) * tile_depth,
                                    tile_depth, false, passes);
    const int cells = across.length * down.length;
    uint overreach = 0;

    const int blank_plane = ring_plane(deep, passes, deep.origin);
    clear_tile_plane(rings + blank_plane * cells, cells);
    for (int front = deep.origin; front < deep.origin + deep.length; front++) {
        if (in_cell_range(needed(deep, passes), front))
            load_tile_plane(rings + ring_plane(deep, 0, front) * cells, source, across, down, front,
                            size);
        tile_barrier();

        for (int pass = 0; pass < passes; pass++) {
            const int z = front - (pass + 1) * RADIUS_Z, remaining = passes - pass - 1;
            const bool wanted = in_cell_range(needed(deep, remaining), z);
            local Element *const after =
                rings + (wanted && remaining > 0 ? ring_plane(deep, pass + 1, z) : 0) * cells;
            if (wanted) {
                const int own = ring_plane(deep, pass, z);
                PlaneOffsets planes;
                for (int dz = -RADIUS_Z; dz <= RADIUS_Z; dz++) {
                    const int other = deep.ghosts ? clamp(z + dz, 0, size.z - 1) : z + dz;
                    const bool blank = reads_as_zero(step_point(0, 0, z + dz), size);
                    planes[RADIUS_Z + dz] =
                        ((blank ? blank_plane : ring_plane(deep, pass, other)) - own) * cells;
                }
                WITH_STAGE(pass % STEP_STAGES) {
                    overreach =
                        max(overreach,
                            step_tile_plane(rings + own * cells, after, planes, across, down,
                                            onto_axis(STEP_BOUNDARY_Z, z, size.z), remaining, stage,
                                            start + pass / STEP_STAGES, size STEP_ARGUMENTS));
                }
            }
            tile_barrier();
            copy_ghosts(after, wanted && remaining > 0, across, down, remaining);
        }

        if (front - passes * RADIUS_Z >= deep.low)
            store_tile_plane(target, rings, across, down, front - passes * RADIUS_Z, size);
    }
    end_launch(state, parity, start + steps, overreach);
}
