// Carries one operand of tuned_gpu.cl from global to local memory, a step at a time. It is included
// once for each, with:
//
//     SIDE(name)    the prefix of what it defines
//     LINES         how many lines the tile has
//     PITCH         the distance between terms in local memory, where the lines are neighbours
//     ALONG_TERMS   whether a line's terms are neighbours in global memory
//
// The work-group forms a grid over the array, ACROSS vectors wide and DOWN rows high, and each item
// takes RUNS vectors from each of ROWS rows.

#if ALONG_TERMS
#define ACROSS MAX(8 / VECTOR, GROUP / LINES)
#define ROWS (LINES / DOWN)
#define RUNS (TILE_K / VECTOR / ACROSS)
#else
#define ACROSS MIN(LINES / VECTOR, GROUP)
#define ROWS (TILE_K / DOWN)
#define RUNS (LINES / VECTOR / ACROSS)
#endif
#define DOWN (GROUP / ACROSS)
#define ROW(i) ((uint)get_local_id(0) / ACROSS + (i)*DOWN)
#define COLUMN(j) (((uint)get_local_id(0) % ACROSS + (j)*ACROSS) * VECTOR)

#if ROWS * RUNS * GROUP * VECTOR != LINES * TILE_K
#error "the work-group cannot share a step evenly: raise TILE_K"
#endif

typedef struct {
    global const real *from[ALONG_TERMS ? ROWS : RUNS];
    Fetched fetched[ROWS][RUNS];
} SIDE(Courier);

// Aims at the lines from `first` on, `padding` terms before their start.
INLINE void SIDE(start)(SIDE(Courier) * courier, Lines lines, uint first, uint padding) {
#if ALONG_TERMS
    UNROLLED(i, ROWS) {
        const uint line = min(first + ROW(i), lines.count - 1);
        courier->from[i] = term_of(lines, line, (long)COLUMN(0) - padding);
    }
#else
    UNROLLED(j, RUNS) {
        const uint line = min(first + COLUMN(j), lines.count - VECTOR);
        courier->from[j] = term_of(lines, line, (long)ROW(0) - padding);
    }
#endif
}

// Fetches the next step, whose first `padding` terms are zeros.
INLINE void SIDE(fetch)(SIDE(Courier) * courier, Lines lines, uint padding) {
#if ALONG_TERMS
    UNROLLED(i, ROWS) {
        UNROLLED(j, RUNS) {
            global const Vector *from = (global const Vector *)courier->from[i] + j * ACROSS;
            courier->fetched[i][j].whole = COLUMN(j) < padding ? (Vector)0 : *from;
        }
        courier->from[i] += TILE_K;
    }
#else
    UNROLLED(j, RUNS) UNROLLED(i, ROWS) {
        global const Vector *from = (global const Vector *)courier->from[j];
        courier->fetched[i][j].whole = ROW(i) < padding ? (Vector)0 : *from;
        courier->from[j] += (size_t)lines.pitch * DOWN;
    }
#endif
}

// Asks the cache for the step that is `ahead` after the next, once for each 64 bytes.
INLINE void SIDE(announce)(const SIDE(Courier) * courier, Lines lines, uint ahead) {
    UNROLLED(i, ROWS) UNROLLED(j, RUNS) {
        if (COLUMN(j) * sizeof(real) % 64 != 0)
            continue;
#if ALONG_TERMS
        ask_cache(courier->from[i] + ahead * TILE_K + j * ACROSS * VECTOR);
#else
        ask_cache(courier->from[j] + (size_t)lines.pitch * (ahead * TILE_K + i * DOWN));
#endif
    }
}

INLINE void SIDE(deliver)(const SIDE(Courier) * courier, local real *stage) {
#if ALONG_TERMS
    local real *to = stage + COLUMN(0) * PITCH + ROW(0);
    UNROLLED(i, ROWS) UNROLLED(j, RUNS) UNROLLED(e, VECTOR) {
        to[(j * ACROSS * VECTOR + e) * PITCH + i * DOWN] = courier->fetched[i][j].at[e];
    }
#else
    local real *to = stage + ROW(0) * PITCH + COLUMN(0);
    UNROLLED(i, ROWS) UNROLLED(j, RUNS) {
        ((local Vector *)(to + i * DOWN * PITCH))[j * ACROSS] = courier->fetched[i][j].whole;
    }
#endif
}

#undef ACROSS
#undef DOWN
#undef ROWS
#undef RUNS
#undef ROW
#undef COLUMN
#undef SIDE
#undef LINES
#undef PITCH
#undef ALONG_TERMS
