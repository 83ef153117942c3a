// How a tile of sums gets from local memory to C, for every kernel on tensor cores. Going through
// local memory lets a warp read and write whole cache lines, however the rows of C are aligned.
//
// The file that includes this one defines GROUP, and the tile's size as TILE_ROWS and TILE_COLUMNS.
// If WRITERS is not zero, that many more warps follow those GROUP items, and do this work alone.

#ifndef WRITERS
#define WRITERS 0
#endif
#define WRITER_COUNT (WRITERS ? 32 * WRITERS : GROUP)
#define WRITER ((uint)get_local_id(0) % WRITER_COUNT)

// Barriers, each as its number and the items that meet there. tensor.cl and its ring add more.
#define MULTIPLYING 0, GROUP
#define WRITING (WRITERS ? 1 : 0), WRITER_COUNT

// The padding lets tensor cores' lanes store their sums without bank conflicts.
#define TILE_PITCH (TILE_COLUMNS + 8)
#define TILE_BYTES (TILE_ROWS * TILE_PITCH * (int)sizeof(real))
// Tiles run down bands of this many, so that those in flight share their lines.
#define BAND_TILES (TILE_ROWS > 128 ? 4u : 8u)

// A chunk is 16 bytes, the widest access.
#define CHUNK_OF_float float4
#define CHUNK_OF_double double2
typedef JOIN(CHUNK_OF_, REAL) Chunk;
#define CHUNK (16 / (int)sizeof(real))

// A kernel for Hopper is built twice, as tensor_cores.h explains, and the first build serves only
// to get its PTX. The host removes this instruction from that PTX. Until then it leaves the
// assembler nothing to do, which saves a third of the time.
INLINE void skip_first_assembly(void) {
#if WGMMA
    __asm__ volatile("exit; //until sm_90a");
#endif
}

// One part of the sums of one tile.
typedef struct {
    Product p; // with that part's terms alone
    uint product, top, left, first_term;
    uint tile; // its number among all of the launch's
    uint part, parts;
    uint first_part; // the number of the tile's first part among those of all split tiles
} Job;

// A division takes about as long as a step of a small tile, and most of these need none.
INLINE uint quotient(uint number, uint divisor) {
    return number < divisor ? 0 : number / divisor;
}

// These kernels' `grid` starts as product.h's does. Then come the number of tiles that are whole,
// which go first, and the number of those that are split.
typedef struct {
    uint across, down, parts, span, whole, split;
} Grid;

#define GRID ((Grid){grid.s0, grid.s1, grid.s2, grid.s3, grid.s4, grid.s5})

INLINE uint count_jobs(Grid grid) {
    return grid.whole + grid.split * grid.parts;
}

INLINE Job plan_job(uint number, Grid grid) {
    Job job = {.tile = number, .parts = 1};
    if (number >= grid.whole) {
        job.parts = grid.parts;
        job.part = quotient(number - grid.whole, grid.split);
        job.tile -= job.part * grid.split;
        job.first_part = (job.tile - grid.whole) * job.parts;
        job.first_term = job.part * grid.span;
    }
    job.product = quotient(job.tile, grid.across * grid.down);
    const uint tile = job.tile - job.product * grid.across * grid.down;
    const uint band_top = quotient(tile, BAND_TILES * grid.across) * BAND_TILES;
    const uint in_band = tile - band_top * grid.across,
               height = min(BAND_TILES, grid.down - band_top);
    const uint across = height == BAND_TILES ? in_band / BAND_TILES : in_band / height;
    job.top = (band_top + in_band - across * height) * TILE_ROWS;
    job.left = across * TILE_COLUMNS;
    return job;
}

INLINE Job with_product(Job job, Product p, Grid grid) {
    job.p = terms_of_part(p, job.first_term, job.parts > 1 ? grid.span : p.k);
    return job;
}

// Job number `number` of a kernel's launch.
#define JOB(number)                                                                                \
    with_product(plan_job(number, GRID), PRODUCT(plan_job(number, GRID).product), GRID)

INLINE void meet(uint barrier, uint items) {
    __asm__ volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(items) : "memory");
}

// Lets those who meet at a barrier go on, and does not wait.
INLINE void pass(uint barrier, uint items) {
    __asm__ volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(items) : "memory");
}

// Meets, and says whether any item's condition holds.
INLINE bool any_at(uint barrier, uint items, bool condition) {
    uint any;
    __asm__ volatile("{ .reg .pred mine, any; setp.ne.u32 mine, %1, 0;\n"
                     "bar.red.or.pred any, %2, %3, mine; selp.u32 %0, 1, 0, any; }"
                     : "=r"(any)
                     : "r"((uint)condition), "r"(barrier), "r"(items)
                     : "memory");
    return any;
}

// If C is to be read, asks the cache for it, so that it arrives while the tile is computed.
INLINE void announce_result(const Job *job) {
    const Product *p = &job->p;
    if (p->beta == 0 || job->part != 0)
        return;
    const uint apart = 64 / sizeof(real), across = TILE_COLUMNS / apart, id = WRITER;
    const uint column = min(job->left + id % across * apart, p->b.count - 1);
    const uint end = min(job->top + TILE_ROWS, p->a.count);
#pragma unroll 1
    for (uint row = job->top + id / across; row < end; row += WRITER_COUNT / across)
        ask_cache(p->c + (size_t)row * p->c_pitch + column);
}

// Computes each element of the tile that is Inf or NaN again, in plain arithmetic.
INLINE void mend_tile(const Job *job, local real *tile) {
    const Product *p = &job->p;
#pragma unroll 1
    for (uint i = WRITER; i < TILE_ROWS * TILE_COLUMNS; i += WRITER_COUNT) {
        local real *element = tile + i / TILE_COLUMNS * TILE_PITCH + i % TILE_COLUMNS;
        const uint row = job->top + i / TILE_COLUMNS, column = job->left + i % TILE_COLUMNS;
        if (row >= p->a.count || column >= p->b.count || isfinite(*element))
            continue;
        real sum = 0;
#pragma unroll 1
        for (uint first = 0; first < p->k && !isnan(sum); first += 8) {
            UNROLLED(j, 8) {
                if (first + j < p->k)
                    sum += *term_of(p->a, row, first + j) * *term_of(p->b, column, first + j);
            }
        }
        *element = sum;
    }
    meet(WRITING);
}

// Whether this work-group is the last of `count` to get here. If so, it can see what the others
// have written, and the counter is back at zero.
INLINE bool arrives_last(global uint *counter, uint count) {
    uint before = 0;
    meet(WRITING);
    if (WRITER == 0)
        __asm__ volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                         : "=r"(before)
                         : "l"(counter), "r"(count - 1)
                         : "memory");
    return any_at(WRITING, before == count - 1);
}

#define TILE_CHUNKS (TILE_ROWS * TILE_COLUMNS / CHUNK)
#define CHUNKS_AT_ONCE MAX(MIN(LOWEST_BIT(TILE_CHUNKS) / WRITER_COUNT, 8), 1)
#define PARTS_AT_ONCE (16 / CHUNKS_AT_ONCE)
#define MEETING 16 // parts that one work-group adds up

INLINE local Chunk *chunk_in(local real *tile, uint index) {
    return (local Chunk *)(tile + index / (TILE_COLUMNS / CHUNK) * TILE_PITCH) +
           index % (TILE_COLUMNS / CHUNK);
}

// Puts the sum of `count` tiles, which lie `apart` chunks apart, in local memory.
INLINE void add_tiles(local real *tile, global const Chunk *from, uint apart, uint count) {
#pragma unroll 1
    for (uint first = WRITER; first < TILE_CHUNKS; first += CHUNKS_AT_ONCE * WRITER_COUNT) {
        Chunk sums[CHUNKS_AT_ONCE];
        UNROLLED(i, CHUNKS_AT_ONCE) {
            sums[i] = 0;
        }
#pragma unroll 1
        for (uint part = 0; part < count; part += PARTS_AT_ONCE) {
            Chunk read[PARTS_AT_ONCE][CHUNKS_AT_ONCE];
            UNROLLED(j, PARTS_AT_ONCE) UNROLLED(i, CHUNKS_AT_ONCE) {
                read[j][i] =
                    from[(size_t)min(part + j, count - 1) * apart + first + i * WRITER_COUNT];
            }
            // Without this, NVIDIA's compiler saves registers by making the reads two at a time.
            __asm__ volatile("bar.warp.sync -1;" ::: "memory");
            UNROLLED(j, PARTS_AT_ONCE) UNROLLED(i, CHUNKS_AT_ONCE) {
                sums[i] += part + j < count ? read[j][i] : (Chunk)0;
            }
        }
        UNROLLED(i, CHUNKS_AT_ONCE) {
            *chunk_in(tile, first + i * WRITER_COUNT) = sums[i];
        }
    }
    meet(WRITING);
}

// The parts of a split sum meet in a tree. Each work-group leaves its tile in `room`, and the last
// to reach a meeting adds up its parts and goes on, so that none ever waits. The order of the
// additions is fixed. Returns whether this work-group ends up with the whole sum.
INLINE bool gather_parts(const Job *job, local real *tile, global uint *counters,
                         global Chunk *room) {
    counters += job->first_part;
    room += (size_t)job->first_part * TILE_CHUNKS;
    uint part = job->part;
#pragma unroll 1
    for (uint apart = 1; apart < job->parts; apart *= MEETING) {
        const uint first = part & ~(apart * MEETING - 1);
        const uint count = min((job->parts - first + apart - 1) / apart, (uint)MEETING);
        if (count == 1)
            continue;
#pragma unroll 4
        for (uint i = WRITER; i < TILE_CHUNKS; i += WRITER_COUNT)
            room[part * TILE_CHUNKS + i] = *chunk_in(tile, i);
        // No two meetings have the same second part, so its counter is this one's alone.
        if (!arrives_last(counters + first + apart, count))
            return false;
        add_tiles(tile, room + first * TILE_CHUNKS, apart * TILE_CHUNKS, count);
        part = first;
    }
    return true;
}

// The cache takes a whole sector far faster than a part of one.
#define SECTOR (32 / (int)sizeof(real))

// Writes the tile in units of `width` elements: a chunk, or a single element, of which only .x then
// counts. An item takes `runs` units from each of `rows` rows, and reads them all from C before it
// writes any, or each read would wait for the write before. Rows that are 8 apart start at the same
// place in a sector. The lanes start where the next sector does and wrap around, so that only the
// tile's edges cut through sectors.
INLINE void write_tile(const Job *job, local const real *tile, int width) {
    const Product *p = &job->p;
    const int across = MIN(LOWEST_BIT(TILE_COLUMNS) / width, 32),
              runs = TILE_COLUMNS / width / across;
    const int down = WRITER_COUNT / across, apart = MAX(down, width == 1 ? 8 : 1);
    const int most = MIN(16, (width == 1 ? 32 : 16) / (runs == 3 ? 4 : runs)); // a power of two
    const int rows = MIN(MAX(TILE_ROWS / apart, 1), most);
    const uint id = WRITER, columns = p->b.count - job->left;
#pragma unroll 1
    for (uint turn = id / across; turn < TILE_ROWS / rows; turn += down) {
        const uint first = turn / apart * apart * rows + turn % apart;
        global real *const row = p->c + (size_t)(job->top + first) * p->c_pitch + job->left;
        const uint skew = width == 1 ? -(uint)((size_t)row / sizeof(real)) % SECTOR : 0;
        const uint start = id % across * width + skew;
        const uint last = (start + (runs - 1) * across * width) % TILE_COLUMNS;
        local const real *const sums[2] = {tile + first * TILE_PITCH + start,
                                           tile + first * TILE_PITCH + last};
        int rows_left[4];
#define EACH_UNIT UNROLLED(i, rows) UNROLLED(j, runs)
#define WRAPS (j == runs - 1)
#define OFFSET (WRAPS ? 0 : j * across * width)
#define IN_C                                                                                       \
    ((global real *)rows_below(row + (WRAPS ? last : start), p->c_pitch, i * apart) + OFFSET)
#define READ(space, from) (width == 1 ? (Chunk)(*(from)) : *(space const Chunk *)(from))
        UNROLLED(j, 4) {
            rows_left[j] =
                (WRAPS ? last : start) + OFFSET < columns ? p->a.count - job->top - first : 0;
            __asm__("" : "+r"(rows_left[j])); // or the compiler tests rows and columns apart
        }
        Chunk values[16][4];
#define SUM (p->alpha * READ(local, sums[WRAPS] + i * apart * TILE_PITCH + OFFSET))
        if (p->beta != 0) {
            EACH_UNIT values[i][j] = i * apart < rows_left[j] ? READ(global, IN_C) : (Chunk)0;
            EACH_UNIT values[i][j] = p->beta * values[i][j] + SUM;
        } else {
            EACH_UNIT values[i][j] = SUM;
        }
        // Without this, the compiler keeps the conditions of the reads, at more cost than new ones.
        UNROLLED(j, 4) {
            __asm__("sub.s32 %0, %0, 1;" : "+r"(rows_left[j]));
        }
        EACH_UNIT {
            global real *const to = IN_C;
            if (i * apart <= rows_left[j] && width == 1)
                *to = values[i][j].x;
            else if (i * apart <= rows_left[j])
                *(global Chunk *)to = values[i][j];
        }
    }
}

// Takes the tile to C, after the barrier that follows its stores. `room` is free workspace.
INLINE void deliver_tile(const Job *job, local real *tile, global uchar *workspace,
                         global uchar *room) {
    if (!gather_parts(job, tile, (global uint *)workspace, (global Chunk *)room))
        return;
    if (VECTOR == 4 || is_aligned(job->p.c, job->p.c_pitch, job->p.b.count, CHUNK))
        write_tile(job, tile, CHUNK);
    else
        write_tile(job, tile, 1);
}

// On Hopper, sums that are already C's new values have a shorter way: the warp that stored them
// hands them to the engine that makes bulk copies. That is slower if rows cut through sectors.
INLINE bool can_send(const Job *job) {
    const Product *p = &job->p;
    return WGMMA && job->parts == 1 && p->alpha == 1 && p->beta == 0 &&
           is_aligned(p->c, p->c_pitch, p->b.count, SECTOR);
}

// Sends the 8 rows from `first` on, which this warp has stored.
INLINE void send_rows(const Job *job, local const real *tile, uint first) {
#if WGMMA
    const uint lane = get_local_id(0) % 32, row = job->top + first + lane;
    const uint columns = min(job->p.b.count - job->left, (uint)TILE_COLUMNS);
    __asm__ volatile("fence.proxy.async.shared::cta; bar.warp.sync -1;" ::: "memory");
    if (lane < 8 && row < job->p.a.count)
        __asm__ volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                         :
                         : "l"(job->p.c + (size_t)row * job->p.c_pitch + job->left),
                           "r"((uint)(size_t)(tile + (first + lane) * TILE_PITCH)),
                           "r"(columns * (uint)sizeof(real))
                         : "memory");
#endif
}

// Waits until what this item sent has left local memory.
INLINE void await_sending(void) {
#if WGMMA
    __asm__ volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
#endif
}
