// Writes the wide form of split.h, where a tile of tensor.cl needs it and packing did not foresee
// that.
//
// It is seldom needed, so it has no launch of its own. The warps of all the tiles that share some
// lines claim them piece by piece, and then wait until every piece is finished. A warp that has
// claimed a piece is running and waits for nothing, so that wait always ends.
//
// Every condition here goes through in_any_lane. If the compiler cannot tell that a warp's lanes
// stay together, it makes the main loop that follows a tenth slower.

#define PIECE_LINES 8
#define OWN_RUNS 4 // of a lane in a piece
#define PIECE_RUNS (OWN_RUNS * 32 / PIECE_LINES)

// A tile's rows, or its columns.
typedef struct {
    Lines lines;
    uint first, count; // the count is 0 if they all have their wide form
    uint packed_first; // among the lines of both operands
} Side;

INLINE global Progress *progress_of(const Packed *packed, const Side *side) {
    return packed->progress + side->packed_first / PROGRESS_LINES;
}

INLINE uint pieces_of(const Packed *packed, const Side *side) {
    return side->count / PIECE_LINES * ((packed->runs + PIECE_RUNS - 1) / PIECE_RUNS);
}

INLINE void widen_piece(const Packed *packed, const Side *side, uint piece, uint k) {
    const uint lane = get_local_id(0) % 32, across = side->count / PIECE_LINES;
    const uint line = piece % across * PIECE_LINES + lane % PIECE_LINES;
    const Line record = packed->records[side->packed_first + line];
    if (in_any_lane(record.wide))
        return;
#define RUN(i) (piece / across * PIECE_RUNS + (32 * (i) + lane) / PIECE_LINES)
    float8 runs[OWN_RUNS];
    UNROLLED(i, OWN_RUNS) {
        runs[i] = read_run(side->lines, side->first + line, k, RUN(i));
    }
    UNROLLED(i, OWN_RUNS) {
        write_wide(packed, side->packed_first + line, RUN(i), runs[i], record.exponent);
        if (can_underflow(least_rank(UINT_MAX, runs[i]), record.exponent))
            progress_of(packed, side)->may_underflow = 1;
    }
}

// Orders this item's accesses with those of the engine that makes bulk copies.
INLINE void copier_fence(void) {
#if WGMMA
    __asm__ volatile("fence.proxy.async.global;" ::: "memory");
#endif
}

// Only the warp's first lane gets the piece's number.
INLINE uint claim_piece(global volatile Progress *progress) {
    return get_local_id(0) % 32 == 0 ? atomic_inc(&progress->claimed) : 0;
}

// Widens pieces until none is left to claim. Each is claimed while the one before is under way.
INLINE void help_widen(const Packed *packed, const Side *side, uint k) {
    global volatile Progress *const progress = progress_of(packed, side);
    // Most tiles come too late to help, and the fence below takes microseconds.
    if (in_any_lane(side->count == 0 || progress->claimed >= pieces_of(packed, side)))
        return;
    uint done = 0;
#pragma unroll 1
    for (uint claim = claim_piece(progress);; done++) {
        const uint piece = from_first_lane(claim);
        if (in_any_lane(piece >= pieces_of(packed, side)))
            break;
        claim = claim_piece(progress);
        widen_piece(packed, side, piece, k);
    }
    copier_fence();
    __asm__ volatile("fence.acq_rel.gpu; bar.warp.sync -1;" ::: "memory");
    if (get_local_id(0) % 32 == 0)
        atomic_add(&progress->finished, done);
}

// Returns whether a product of these lines may underflow.
INLINE bool await_widening(const Packed *packed, const Side *side) {
    ulong both = 0; // finished, and may_underflow
    while (in_any_lane((uint)both < pieces_of(packed, side)))
        __asm__ volatile("ld.acquire.gpu.global.u64 %0, [%1];"
                         : "=l"(both)
                         : "l"(progress_of(packed, side))
                         : "memory");
    return both >> 32;
}

// Sees to it that a tile's lines have their wide form. Returns whether any of their products may
// underflow.
INLINE bool widen_tile(const Packed *packed, const Product *p, const Job *job,
                       const Line *records) {
    bool lacks_column = false, lacks_row = false, may_underflow = false;
    EACH_OWN_LINE {
        lacks_column |= !records[j].wide && !IS_ROW;
        lacks_row |= !records[j].wide && IS_ROW;
        may_underflow |= records[j].wide & WIDE_MAY_UNDERFLOW;
    }
    const Side columns = {p->b, job->left, any_at(MULTIPLYING, lacks_column) * TILE_N, job->left};
    const Side rows = {p->a, job->top, any_at(MULTIPLYING, lacks_row) * TILE_M,
                       packed->first_row + job->top};
    if (in_any_lane(columns.count + rows.count == 0))
        return any_at(MULTIPLYING, may_underflow);
        // A loop gives both sides one copy of the code.
#pragma unroll 1
    for (uint is_rows = 0; is_rows < 2; is_rows++) {
        Side side = columns;
        if (is_rows)
            side = rows;
        help_widen(packed, &side, p->k);
    }
    if (in_any_lane(get_local_id(0) == 0)) {
        may_underflow |= await_widening(packed, &columns);
        may_underflow |= await_widening(packed, &rows);
    }
    may_underflow = any_at(MULTIPLYING, may_underflow);
    copier_fence();
    return may_underflow;
}
