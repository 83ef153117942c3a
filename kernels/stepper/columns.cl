// Many steps a launch on a GPU, for a 3-D grid whose planes stream through registers. A work-item
// owns a column: the same block of every plane, as register_block.cl draws it. Each pass keeps the
// last few blocks that the pass before has made, and runs PASS_LAG planes behind it:
//
//   z ->       . . . . . . . . . .
//   loading                    L L    L: requested PLANES_AHEAD turns early, to hide the latency
//   loaded               # X N        N: new in this turn
//   pass 1             # X N          X: its rim is exchanged in this turn
//   pass 2           # X N
//   pass 3             N              stored
//
// Neighbours along z cost nothing, and memory is read and written once for all the passes. A turn's
// rims were all made in earlier turns, so several passes can share one barrier. The tile has a halo
// along z too: in the first WARM_UP_TURNS turns nothing is stored, and the passes join one by one.
//
// The host defines, besides what register_block.cl lists:
//   FOLD             the steps of a launch, whatever its `steps` says
//   TILE_Z           the planes that a work-group delivers
//   READS_DIAGONALS  1 if the step may read another plane outside its own column
//   PASSES_AT_ONCE   how many passes share a barrier; each needs its room in local memory
//   PLANES_AHEAD     as above
//   ACCESS_CELLS     cells of a row that one load or store moves, as an ACCESS_TYPE
//   LOOP_TURNS       the turns in the loop's body: TILE_Z, or whole rounds of the rings
//   EACH_PASS, EACH_PASS_AT_ONCE, EACH_WARM_UP_TURN, EACH_LOOP_TURN: as STEP_EACH_STAGE

#define RING_PLANES (2 * RADIUS_Z + 1 + READS_DIAGONALS)
#include "register_block.cl"

#define PASS_COUNT (FOLD * STEP_STAGES)
#define HALO_Z (PASS_COUNT * RADIUS_Z)
// Diagonal reads need the margins of every plane. So there the newest plane is the one exchanged,
// a turn after it was made, and its margin stays in registers.
#define PASS_LAG (RADIUS_Z + READS_DIAGONALS)
#define EXCHANGED_PLANE (READS_DIAGONALS ? 2 * RADIUS_Z : RADIUS_Z)
#define NEWEST_PLANE (RING_PLANES - 1)
#define WARM_UP_TURNS (PASS_COUNT * NEWEST_PLANE)
#define PASS_RIM_CELLS (RIM_CELLS(MAX_COLUMNS, MAX_ROWS) * GROUP_ITEMS)

// The first cell (i, j) of each piece of the block that one access moves.
#define FOR_ACCESSES                                                                               \
    UNROLLED for (int j = 0; j < MAX_ROWS; j++)                                                    \
        UNROLLED for (int i = 0; i < MAX_COLUMNS; i += ACCESS_CELLS)

typedef union {
    ACCESS_TYPE whole;
    Element cells[ACCESS_CELLS];
} RowPiece;

INLINE BlockShape column_block(void) {
    const BlockShape block = {MAX_COLUMNS, MAX_ROWS, get_local_id(0) * MAX_COLUMNS,
                              get_local_id(1) * MAX_ROWS};
    return block;
}

INLINE int tile_front(void) {
    return get_group_id(2) * TILE_Z;
}

// Loads the block that a turn starts from. Turns past the halo load its last plane again.
INLINE void load_column_block(BlockCells *plane, global const Element *source, int turn) {
    const BlockShape block = column_block();
    const int z = tile_front() - HALO_Z + LESSER(turn, TILE_Z + 2 * HALO_Z - 1);
    source += (size_t)onto_grid(STEP_BOUNDARY_Z, z, GRID_DEPTH, HALO_Z) * GRID_HEIGHT * GRID_WIDTH;
    FOR_ACCESSES {
        const uint x = onto_grid(STEP_BOUNDARY_X, grid_x(block.left + i), GRID_WIDTH, HALO_X);
        const uint y = onto_grid(STEP_BOUNDARY_Y, grid_y(block.top + j), GRID_HEIGHT, HALO_Y);
        RowPiece piece;
        piece.whole = ((global const ACCESS_TYPE *)source)[(y * GRID_WIDTH + x) / ACCESS_CELLS];
        UNROLLED for (int k = 0; k < ACCESS_CELLS; k++) {
            CELL(*plane, i + k, j) = piece.cells[k];
        }
    }
}

// Takes the turn's block from those that are loading, and requests another.
INLINE void take_loaded_block(BlockCells *plane, BlockCells *loading, global const Element *source,
                              int turn) {
    FOR_BLOCK(column_block(), 0, 0) {
        CELL(*plane, i, j) = CELL(loading[0], i, j);
        UNROLLED for (int k = 0; k < PLANES_AHEAD - 1; k++) {
            CELL(loading[k], i, j) = CELL(loading[k + 1], i, j);
        }
    }
    load_column_block(&loading[PLANES_AHEAD - 1], source, turn + PLANES_AHEAD);
}

INLINE void store_column_block(global Element *target, const BlockCells *plane, int turn) {
    const BlockShape block = column_block();
    const int z = tile_front() + turn - WARM_UP_TURNS;
    const bool delivered = turn - WARM_UP_TURNS < TILE_Z && z < GRID_DEPTH;
    target += (size_t)z * GRID_HEIGHT * GRID_WIDTH;
    FOR_ACCESSES {
        const uint x = grid_x(block.left + i), y = grid_y(block.top + j);
        RowPiece piece;
        UNROLLED for (int k = 0; k < ACCESS_CELLS; k++) {
            piece.cells[k] = CELL(*plane, i + k, j);
        }
        if (delivered && on_axis(block.left + i - HALO_X, TILE_X) &&
            on_axis(block.top + j - HALO_Y, TILE_Y) && x < GRID_WIDTH && y < GRID_HEIGHT)
            ((global ACCESS_TYPE *)target)[(y * GRID_WIDTH + x) / ACCESS_CELLS] = piece.whole;
    }
}

// Where a ring holds one of its planes in a turn, counting from the oldest.
INLINE int ring_slot(int turn, int plane) {
    return (turn + 1 + plane) % RING_PLANES;
}

// Takes a plane through a pass, from its ring into the next. `age` is the turn's number as a
// constant, give or take whole rounds of the ring.
INLINE void run_column_pass(const BlockCells *ring, BlockCells *next_ring, uint *overreach,
                            int pass, int age, int turn, int start STEP_PARAMETERS) {
    const int remaining = PASS_COUNT - pass - 1;
    const int z = tile_front() - HALO_Z + turn - (pass + 1) * PASS_LAG;
    const bool matters =
        matters_along(STEP_BOUNDARY_Z, z, tile_front(), TILE_Z, RADIUS_Z * remaining, GRID_DEPTH);
    const BlockPass details = {
        pass % STEP_STAGES, start + pass / STEP_STAGES, remaining, z, HALO_Z, matters};
    step_block(&next_ring[ring_slot(age, NEWEST_PLANE)], ring, ring_slot(age, 0), column_block(),
               details, overreach STEP_ARGUMENTS);
}

// A turn is written as macros whose conditions are constant expressions. The compiler then never
// sees the passes that a turn leaves out, which shortens the build severalfold.
#define PASS_COMPUTES(pass) (age >= ((pass) + 1) * NEWEST_PLANE)
#define PASS_EXCHANGES(pass) (READS_DIAGONALS ? age > (pass)*NEWEST_PLANE : PASS_COMPUTES(pass))
#define PASS_RIMS(pass) (rims + (side * PASSES_AT_ONCE + (pass) % PASSES_AT_ONCE) * PASS_RIM_CELLS)
#define EXCHANGED(pass) (&rings[pass][ring_slot(age, EXCHANGED_PLANE)])

#define PUBLISH_PASS(later)                                                                        \
    if (first + later < PASS_COUNT && PASS_EXCHANGES(first + later))                               \
        publish_rim(PASS_RIMS(later), column_block(), EXCHANGED(first + later));

#define RUN_PASS(pass)                                                                             \
    if (pass % PASSES_AT_ONCE == 0 && PASS_EXCHANGES(pass)) {                                      \
        enum { first = pass };                                                                     \
        side = 1 - side;                                                                           \
        EACH_PASS_AT_ONCE(PUBLISH_PASS)                                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    }                                                                                              \
    if (PASS_EXCHANGES(pass))                                                                      \
        fetch_margin(PASS_RIMS(pass), column_block(), EXCHANGED(pass));                            \
    if (PASS_COMPUTES(pass))                                                                       \
        run_column_pass(rings[pass], rings[pass + 1], &overreach, pass, age, turn,                 \
                        start STEP_ARGUMENTS);

#define TAKE_TURN(turn_age, number)                                                                \
    {                                                                                              \
        enum { age = turn_age };                                                                   \
        const int turn = number;                                                                   \
        take_loaded_block(&rings[0][ring_slot(age, NEWEST_PLANE)], loading, source, turn);         \
        EACH_PASS(RUN_PASS)                                                                        \
        if (age >= WARM_UP_TURNS)                                                                  \
            store_column_block(target, &rings[PASS_COUNT][ring_slot(age, NEWEST_PLANE)], turn);    \
    }
#define WARM_UP_TURN(number) TAKE_TURN(number, number)
#define LOOP_TURN(later) TAKE_TURN(WARM_UP_TURNS + later, first_turn + later)

// With `restrict` a load may pass a barrier, and NVIDIA's compiler then moves it down to its use.
kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void
advance(global const void *source, global void *target, GRID_PARAMETERS) {
    local Element rims[2 * PASSES_AT_ONCE * PASS_RIM_CELLS];
    int side = 0; // the half of `rims` that is in use
    BlockCells loading[PLANES_AHEAD];
    BlockCells rings[PASS_COUNT + 1][RING_PLANES]; // the input of each pass, and the result
    const int start = first_step(state, parity);
    uint overreach = 0;

    UNROLLED for (int turn = 0; turn < PLANES_AHEAD; turn++) {
        load_column_block(&loading[turn], source, turn);
    }
    EACH_WARM_UP_TURN(WARM_UP_TURN)
#pragma unroll 1
    for (int first_turn = WARM_UP_TURNS; first_turn < WARM_UP_TURNS + TILE_Z;
         first_turn += LOOP_TURNS) {
        EACH_LOOP_TURN(LOOP_TURN)
    }
    end_launch(state, parity, start + FOLD, overreach);
}
