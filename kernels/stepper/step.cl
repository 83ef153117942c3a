// What the stepping kernels share. hmem.stepper builds a program from, in this order:
//
//   the user's declarations, and `typedef ... Element;`
//   one kernel file, which includes this one and says what `Around` and `look` are
//   a function for each stage, whose body is the user's
//
// Every name in these files that is not OpenCL's own is given the prefix hmem_, so that none can
// clash with the user's. lua/hmem/stepper/code.lua lists OpenCL's.
//
// A step is one pass over the grid for each of its stages. hmem.stepper defines:
//   STEP_RADIUS            how far a stage may read, or ANY_RADIUS
//   STEP_AXES              1, 2 or 3; the axes that a grid lacks are one cell long
//   STEP_BOUNDARY_X, Y, Z  one of the BOUNDARY_ values below
//   STEP_STAGES            how many stages there are
//   STEP_EACH_STAGE(DO)    DO(0) DO(1) and so on
//   STEP_PARAMETERS        the user's further parameters, each after a comma
//   STEP_ARGUMENTS         their names, likewise
//   STEP_TESTS_LOOPS       1 if the driver may end loops early

#define BOUNDARY_PERIODIC 1
#define BOUNDARY_CLAMP 2
#define BOUNDARY_ZERO 3
#define BOUNDARY_FIXED 4
#define ANY_RADIUS (-1)

// The neighbours that a tile has to hold along each axis.
#define RADIUS_X (STEP_RADIUS == ANY_RADIUS ? 0 : STEP_RADIUS)
#define RADIUS_Y (STEP_AXES >= 2 ? RADIUS_X : 0)
#define RADIUS_Z (STEP_AXES == 3 ? RADIUS_X : 0)

// Tests on the definitions above are ordinary code, which every build then checks.
#pragma clang diagnostic ignored "-Wconstant-logical-operand"
#pragma clang diagnostic error "-Wreturn-type"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")

// Oclgrind cannot run what its compiler makes of `restrict` in an inlined function.
#if defined(__SPIR__) && __OPENCL_VERSION__ <= 120
#define UNALIASED
#else
#define UNALIASED restrict
#endif

// Interleaved vectors would leave all of a short row to the scalar remainder loop.
#define ALONG_ROW _Pragma("clang loop interleave_count(1)")
// A loop over a few cells at an edge gains nothing from vectors, and they would lengthen the build.
#define ALONG_EDGE _Pragma("clang loop vectorize(disable) unroll(disable)")

// The step number lives on the device, so that a few fixed launches serve a whole run and can be
// recorded. A launch reads one clock and sets the other, as it does with the grids.
typedef struct {
    int clock[2];
    uint overreach; // the farthest read past the radius, or 0
    int refusal;    // why the device could not enqueue a step, LOOPS_CUT_SHORT, or 0
} RunState;

#define LOOPS_CUT_SHORT 1

// A position, or the size of the grid.
typedef struct {
    int x, y, z;
} StepPoint;

// Every kernel starts with these: `steps` steps lead from `source` to `target`. The pointers
// are untyped, because the host would have to build the program again to learn a type's layout.
#define GRID_PARAMETERS                                                                            \
    global void *state, int parity, int steps, int width, int height, int depth STEP_PARAMETERS
#define KERNEL_PARAMETERS                                                                          \
    global const void *restrict source, global void *restrict target, GRID_PARAMETERS

typedef struct Around Around;

// The previous pass's value at an offset that is within the radius.
INLINE Element look(const Around *around, int dx, int dy, int dz);

// The user's stages. Each raises *overreach if it reads past the radius.
#if STEP_AXES == 3
#define PLACE_PARAMETERS int x, int y, int z, int t, int width, int height, int depth
#define PLACE_ARGUMENTS cell.x, cell.y, cell.z, t, size.x, size.y, size.z
#else
#define PLACE_PARAMETERS int x, int y, int t, int width, int height
#define PLACE_ARGUMENTS cell.x, cell.y, t, size.x, size.y
#endif
#define DECLARE_STAGE(number)                                                                      \
    INLINE Element step_stage_##number(const Around *around, uint *overreach,                      \
                                       PLACE_PARAMETERS STEP_PARAMETERS);
STEP_EACH_STAGE(DECLARE_STAGE)

INLINE StepPoint step_point(int x, int y, int z) {
    const StepPoint point = {x, y, z};
    return point;
}

// The kernel's arguments, with constants for the axes that the grid lacks.
INLINE StepPoint step_grid_size(int width, int height, int depth) {
    return step_point(width, STEP_AXES >= 2 ? height : 1, STEP_AXES == 3 ? depth : 1);
}

// No literal is the zero of every scalar, vector and struct.
INLINE Element zero_element(void) {
    const union {
        uchar bytes[sizeof(Element)];
        Element element;
    } zero = {{0}};
    return zero.element;
}

// Callers pass a constant `stage` wherever speed matters, so that no test is left in their loops.
INLINE Element apply_step(int stage, const Around *around, uint *overreach, StepPoint cell, int t,
                          StepPoint size STEP_PARAMETERS) {
#define CALL_STAGE(number)                                                                         \
    if (stage == number || number == STEP_STAGES - 1)                                              \
        return step_stage_##number(around, overreach, PLACE_ARGUMENTS STEP_ARGUMENTS);
    STEP_EACH_STAGE(CALL_STAGE)
    return zero_element();
}

// Runs the statement that follows once, with a constant `stage` that equals `wanted`.
#define WITH_STAGE(wanted)                                                                         \
    UNROLLED for (int stage = 0; stage < STEP_STAGES;                                              \
                  stage++) if (STEP_STAGES == 1 || stage == (wanted))

INLINE bool on_axis(int position, int size) {
    return (uint)position < (uint)size;
}

// The cell that stands in for a position off the grid; unless it is periodic, the nearest one.
INLINE int onto_axis(int boundary, int position, int size) {
    if (boundary != BOUNDARY_PERIODIC)
        return clamp(position, 0, size - 1);
    if (on_axis(position, size))
        return position;
    const int rest = position % size;
    return rest < 0 ? rest + size : rest;
}

INLINE StepPoint stand_in_cell(StepPoint position, StepPoint size) {
    return step_point(onto_axis(STEP_BOUNDARY_X, position.x, size.x),
                      STEP_AXES >= 2 ? onto_axis(STEP_BOUNDARY_Y, position.y, size.y) : 0,
                      STEP_AXES == 3 ? onto_axis(STEP_BOUNDARY_Z, position.z, size.z) : 0);
}

INLINE bool reads_as_zero(StepPoint position, StepPoint size) {
    return (STEP_BOUNDARY_X == BOUNDARY_ZERO && !on_axis(position.x, size.x)) ||
           (STEP_BOUNDARY_Y == BOUNDARY_ZERO && !on_axis(position.y, size.y)) ||
           (STEP_BOUNDARY_Z == BOUNDARY_ZERO && !on_axis(position.z, size.z));
}

// How many cells at each end of an axis keep their values.
#define WALL_X (STEP_BOUNDARY_X == BOUNDARY_FIXED ? RADIUS_X : 0)
#define WALL_Y (STEP_BOUNDARY_Y == BOUNDARY_FIXED ? RADIUS_Y : 0)
#define WALL_Z (STEP_BOUNDARY_Z == BOUNDARY_FIXED ? RADIUS_Z : 0)

INLINE bool in_axis_wall(int wall, int position, int size) {
    return wall > 0 && (position < wall || position >= size - wall);
}

INLINE bool keeps_its_value(StepPoint cell, StepPoint size) {
    return in_axis_wall(WALL_X, cell.x, size.x) || in_axis_wall(WALL_Y, cell.y, size.y) ||
           in_axis_wall(WALL_Z, cell.z, size.z);
}

INLINE long index_in_grid(StepPoint cell, StepPoint size) {
    return ((long)cell.z * size.y + cell.y) * size.x + cell.x;
}

// The value at any position, on the grid or off it.
INLINE Element read_grid(global const Element *grid, StepPoint position, StepPoint size) {
    if (reads_as_zero(position, size))
        return zero_element();
    return grid[index_in_grid(stand_in_cell(position, size), size)];
}

INLINE global const Element *cell_in(global const Element *grid, size_t index) {
    return grid + index;
}

INLINE global Element *cell_out(global Element *grid, size_t index) {
    return grid + index;
}

// Written out, because a compiler may not fold the built-in abs and max of constants.
INLINE uint farther_offset(uint distance, int offset) {
    const uint length = offset < 0 ? -(uint)offset : (uint)offset;
    return length > distance ? length : distance;
}

// The user's at(). With constant offsets the compiler removes every test.
INLINE Element look_checked(const Around *around, uint *overreach, int dx, int dy, int dz) {
    const uint distance = farther_offset(farther_offset(farther_offset(0, dx), dy), dz);
    if (STEP_RADIUS != ANY_RADIUS && distance > RADIUS_X) {
        *overreach = distance > *overreach ? distance : *overreach;
        dx = dy = dz = 0;
    }
    if (dy != 0 && STEP_AXES == 1 && STEP_BOUNDARY_X == BOUNDARY_ZERO)
        return zero_element();
    return look(around, dx, STEP_AXES == 1 ? 0 : dy, dz);
}

INLINE int first_step(global const RunState *state, int parity) {
    return state->clock[parity];
}

// Once a work-item has reached llvmpipe's limit on iterations, every loop ends after one. This loop
// should run two or three times, and no compiler can tell which.
INLINE bool loops_are_cut_short(int parity) {
    uint value = 0;
    for (int turn = 0; turn < 2 + parity; turn++)
        value = value * value + 3;
    return value == 3;
}

INLINE void end_launch(global RunState *state, int parity, int next_step, uint overreach) {
    if (STEP_TESTS_LOOPS && loops_are_cut_short(parity))
        state->refusal = LOOPS_CUT_SHORT;
    if (overreach != 0)
        atomic_max(&state->overreach, overreach);
    if (get_global_id(0) == 0 && get_global_id(1) == 0 && get_global_id(2) == 0)
        state->clock[1 - parity] = next_step;
}
