// Writes the wide form of split.h, for the tiles of tensor.cl that need it.
//
// Most products need none, so it has no launch of its own. The warps of all the tiles that share
// some lines claim them piece by piece, and then wait until every piece is finished. A warp that
// has claimed a piece is running and waits for nothing, so that wait always ends.

#define PIECE_LINES 32
#define PIECE_RUNS 8
// Two scaled elements of at least this size have a product whose every bit is a normal float's.
#define NEVER_UNDERFLOWS 0x1p-39f

// A tile's rows, or its columns.
typedef struct {
    Lines lines;
    bool is_aligned;
    uint first, count;
    uint packed_first; // among the lines of both operands
    local const int *exponents;
    global Progress *progress;
} Side;

INLINE int wide_exponent(int narrow_exponent) {
    return max(narrow_exponent - (SAFE_EXPONENT - NARROW_TOP), MIN_EXPONENT);
}

INLINE uint pieces_of(uint lines, uint slabs) {
    return lines / PIECE_LINES * ((2 * slabs + PIECE_RUNS - 1) / PIECE_RUNS);
}

// A warp's lanes take 8 lines by 4 runs at a time.
INLINE void widen_piece(const Packed *packed, const Side *side, uint piece, uint k, uint slabs) {
    const uint lane = get_local_id(0) % 32, across = side->count / PIECE_LINES;
#define LINE(i) (piece % across * PIECE_LINES + 8 * (i) + lane % 8)
#define RUN_NUMBER(j) (piece / across * PIECE_RUNS + 4 * (j) + lane / 8)
#define EACH_RUN UNROLLED(i, PIECE_LINES / 8) UNROLLED(j, PIECE_RUNS / 4)
    float8 runs[PIECE_LINES / 8][PIECE_RUNS / 4];
    if (side->is_aligned && side->lines.along_terms) {
        EACH_RUN runs[i][j] = read_run(side->lines, true, side->first + LINE(i), k, RUN_NUMBER(j));
    } else {
        EACH_RUN runs[i][j] = read_run(side->lines, false, side->first + LINE(i), k, RUN_NUMBER(j));
    }
    int8 may_underflow = 0;
    EACH_RUN {
        const float8 scaled = runs[i][j] * as_float((127 - side->exponents[LINE(i)]) << 23);
        may_underflow |= (fabs(scaled) < NEVER_UNDERFLOWS) & (runs[i][j] != 0);
        global uint4 *to = packed->wide + place_of_run(WIDE_PARTS, packed->lines,
                                                       side->packed_first + LINE(i), RUN_NUMBER(j));
        float2 x = scaled.s01, y = scaled.s23, z = scaled.s45, w = scaled.s67;
        UNROLLED(part, WIDE_PARTS) {
            const uint4 words = (uint4)(take_part(&x), take_part(&y), take_part(&z), take_part(&w));
            if (RUN_NUMBER(j) < 2 * slabs)
                to[part * PART_SIZE] = words;
        }
    }
    if (any(may_underflow))
        side->progress->may_underflow = 1;
}

// What a bulk copy reads from global memory must first be made visible to the copy engine.
INLINE void copy_engine_fence(void) {
#if WGMMA
    __asm__ volatile("fence.proxy.async;" ::: "memory");
#endif
}

// Only the warp's first lane gets the piece's number.
INLINE uint claim_piece(global Progress *progress) {
    return get_local_id(0) % 32 == 0 ? atomic_inc(&progress->claimed) : 0;
}

// Widens pieces until none is left to claim, and returns how many. Each is claimed while the one
// before is under way.
INLINE uint help_widen(const Packed *packed, const Side *side, uint claim, uint k, uint slabs) {
#pragma unroll 1
    for (uint done = 0;; done++) {
        const uint piece = from_first_lane(claim);
        if (piece >= pieces_of(side->count, slabs))
            return done;
        claim = claim_piece(side->progress);
        widen_piece(packed, side, piece, k, slabs);
    }
}

// Returns whether a product of these lines may underflow.
INLINE bool await_widening(global volatile Progress *progress, uint lines, uint slabs) {
    while (progress->finished < pieces_of(lines, slabs))
        __asm__ volatile("nanosleep.u32 100;" ::: "memory");
    device_fence();
    return progress->may_underflow;
}

// Sees to it that a tile's lines have their wide form, and changes `exponents` to that form's.
// Returns whether any of their products may underflow.
INLINE bool widen_tile(const Packed *packed, const Product *p, uint top, uint left, uint4 packing,
                       local int *exponents) {
#pragma unroll 1
    for (uint i = get_local_id(0); i < TILE_N + TILE_M; i += GROUP)
        exponents[i] = wide_exponent(exponents[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    global Progress *const of_columns = packed->progress + left / PROGRESS_LINES;
    global Progress *const of_rows = packed->progress + (packing.x + top) / PROGRESS_LINES;
    const uint2 claims = {claim_piece(of_columns), claim_piece(of_rows)};
    // A loop gives both sides one copy of the code. Each turn shifts its count of pieces into
    // `done`, which ends up with the columns' in .x and the rows' in .y.
    uint2 done = 0;
#pragma unroll 1
    for (uint is_rows = 0; is_rows < 2; is_rows++) {
        Side side = {p->b, p->is_aligned, left, TILE_N, left, exponents, of_columns};
        if (is_rows)
            side = (Side){p->a,   p->is_aligned, top, TILE_M, packing.x + top, exponents + TILE_N,
                          of_rows};
        done = (uint2)(done.y,
                       help_widen(packed, &side, is_rows ? claims.y : claims.x, p->k, packing.z));
    }
    copy_engine_fence();
    device_fence();
    __asm__ volatile("bar.warp.sync -1;" ::: "memory");
    if (get_local_id(0) % 32 == 0) {
        atomic_add(&of_columns->finished, done.x);
        atomic_add(&of_rows->finished, done.y);
    }
    bool may_underflow = false;
    if (get_local_id(0) == 0) {
        may_underflow = await_widening(of_columns, TILE_N, packing.z);
        may_underflow |= await_widening(of_rows, TILE_M, packing.z);
    }
    may_underflow = any_in_group(may_underflow);
    copy_engine_fence();
    return may_underflow;
}
