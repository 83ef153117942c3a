// Copies a tile's terms as they are into a ring of STAGES stages in local memory, TILE_K at a time.
// A stage has the TILE_M rows and then the TILE_N columns, each in the layout of its array.
//
// COPIERS items share the work. One copy moves a `run` of elements: a CHUNK, or a single one.

#define COPIER ((uint)get_local_id(0) % COPIERS)

// Sizes in local memory, in elements. The padding gives the lanes that read together banks of their
// own. An operand has room for the larger of its two layouts.
#define PITCH(lines, along_terms) ((along_terms) ? TILE_K + 4 : (lines) + 2 * CHUNK)
#define SIDE_SIZE(lines) MAX((lines)*PITCH(lines, true), TILE_K *PITCH(lines, false))
#define A_SIZE SIDE_SIZE(TILE_M)
#define STAGE (A_SIZE + SIDE_SIZE(TILE_N))

// A strip is as many of an operand's lines as the largest power of two that divides their count.
#define STRIP_LINES(count) LOWEST_BIT(count)

// An item's share of one strip's copies for one step. The copiers form a grid over the array.
typedef struct {
    global const real *from;
    size_t from_step;
    uint to, to_step, down;
    int rows_left;
} Copier;

// The operand has `count` lines from `first` on.
INLINE Copier aim(local real *side, Lines lines, int run, uint count, uint strip, uint first,
                  uint first_term, uint k) {
    const bool along_terms = lines.along_terms;
    const uint width = STRIP_LINES(count), start = strip * width, id = COPIER;
    const uint down = along_terms ? COPIERS * run / TILE_K : COPIERS * run / width;
    const int x = along_terms ? id * run % TILE_K : id * run % width + start;
    const int y = along_terms ? id * run / TILE_K + start : id * run / width;
    const int lines_left = lines.count - first, terms_left = k - first_term;
    const bool is_inside = x < (along_terms ? terms_left : lines_left);
    return (Copier){term_of(lines, first, first_term) + (size_t)y * lines.pitch + x,
                    (size_t)down * lines.pitch,
                    (uint)(size_t)(side + y * PITCH(count, along_terms) + x),
                    sizeof(real) * down * PITCH(count, along_terms),
                    down,
                    is_inside ? (along_terms ? lines_left : terms_left) - y : 0};
}

#define COPY(way, bytes)                                                                           \
    __asm__ volatile("{ .reg .pred outside; setp.le.s32 outside, %2, %3;\n"                        \
                     "cp.async." way ".shared.global [%0], [%1], %4, outside; }"                   \
                     :                                                                             \
                     : "r"(copier->to + i * copier->to_step), "l"(copier->from),                   \
                       "r"(copier->rows_left), "r"(i * copier->down), "n"(bytes))

// Starts copy number `i`, which must be the next. What lies past an edge becomes zeros.
INLINE void copy(Copier *copier, int run, int i) {
    if (run == CHUNK)
        COPY("cg", sizeof(Chunk));
    else
        COPY("ca", sizeof(real));
    copier->from += copier->from_step;
}

// Ends a step's copies.
INLINE void commit_copies(void) {
    __asm__ volatile("cp.async.commit_group;");
}

// Arrives at an mbarrier once all of this item's copies so far are complete.
INLINE void fire_after_copies(uint signal) {
    __asm__ volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(signal) : "memory");
}

// Waits until this item's copies have arrived, but for those of its latest steps.
#define await_copies(pending_steps)                                                                \
    __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending_steps) : "memory")
