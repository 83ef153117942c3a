// How a tile of sums gets from local memory to C, for every kernel on tensor cores. Going through
// local memory lets a warp read and write whole cache lines, however the rows of C are aligned.
//
// The file that includes this one defines GROUP, and the tile's size as TILE_ROWS and TILE_COLUMNS.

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

// A work-group's job: one part of the sums of one tile.
typedef struct {
    Product p; // with that part's terms alone
    uint top, left;
    uint number; // of the tile, among all of the launch's
    uint part, parts;
} Job;

INLINE Place place_in_bands(uint4 grid) {
    const uint group = get_group_id(0), layer = group / (grid.x * grid.y);
    const uint tile = group % (grid.x * grid.y);
    const uint band_top = tile / (BAND_TILES * grid.x) * BAND_TILES,
               in_band = tile - band_top * grid.x;
    const uint band_height = min(BAND_TILES, grid.y - band_top);
    return (Place){in_band / band_height, band_top + in_band % band_height, layer % grid.z,
                   layer / grid.z};
}

INLINE Job job_at(Product p, Place place, uint4 grid) {
    return (Job){terms_of_part(p, place, grid),
                 place.down * TILE_ROWS,
                 place.across * TILE_COLUMNS,
                 (place.product * grid.y + place.down) * grid.x + place.across,
                 place.part,
                 grid.z};
}

// It is a barrier too.
INLINE bool any_in_group(bool condition) {
    uint any;
    __asm__ volatile("{ .reg .pred mine, any; setp.ne.u32 mine, %1, 0;\n"
                     "bar.red.or.pred any, 0, mine; selp.u32 %0, 1, 0, any; }"
                     : "=r"(any)
                     : "r"((uint)condition)
                     : "memory");
    return any;
}

// Orders this item's accesses, and those that it has met at a barrier, for the whole device.
INLINE void device_fence(void) {
    __asm__ volatile("fence.acq_rel.gpu;" ::: "memory");
}

// If C is to be read, asks the cache for it, so that it arrives while the tile is computed.
INLINE void announce_result(const Job *job) {
    const Product *p = &job->p;
    if (p->beta == 0 || job->part != 0)
        return;
    const uint apart = 64 / sizeof(real), across = TILE_COLUMNS / apart, id = get_local_id(0);
    const uint column = min(job->left + id % across * apart, p->b.count - 1);
    const uint end = min(job->top + TILE_ROWS, p->a.count);
#pragma unroll 1
    for (uint row = job->top + id / across; row < end; row += GROUP / across)
        ask_cache(p->c + (size_t)row * p->c_pitch + column);
}

// Computes each element of the tile that is Inf or NaN again, in plain arithmetic.
INLINE void mend_tile(const Job *job, local real *tile) {
    const Product *p = &job->p;
#pragma unroll 1
    for (uint i = get_local_id(0); i < TILE_ROWS * TILE_COLUMNS; i += GROUP) {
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
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Whether this work-group is the last of `count` to get here. If so, it can see what the others
// have written, and the counter is back at zero.
INLINE bool arrives_last(global uint *counter, uint count) {
    uint before = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        device_fence();
        __asm__ volatile("atom.global.inc.u32 %0, [%1], %2;"
                         : "=r"(before)
                         : "l"(counter), "r"(count - 1)
                         : "memory");
        device_fence();
    }
    return any_in_group(before == count - 1);
}

#define TILE_CHUNKS (TILE_ROWS * TILE_COLUMNS / CHUNK)
#define CHUNKS_AT_ONCE MIN(TILE_CHUNKS / GROUP, 8)
#define PARTS_AT_ONCE (16 / CHUNKS_AT_ONCE)
#define MEETING 16 // parts that one work-group adds up

INLINE local Chunk *chunk_in(local real *tile, uint index) {
    return (local Chunk *)(tile + index / (TILE_COLUMNS / CHUNK) * TILE_PITCH) +
           index % (TILE_COLUMNS / CHUNK);
}

// Puts the sum of `count` tiles, which lie `apart` chunks apart, in local memory.
INLINE void add_tiles(local real *tile, global const Chunk *from, uint apart, uint count) {
#pragma unroll 1
    for (uint first = get_local_id(0); first < TILE_CHUNKS; first += CHUNKS_AT_ONCE * GROUP) {
        Chunk sums[CHUNKS_AT_ONCE];
        UNROLLED(i, CHUNKS_AT_ONCE) {
            sums[i] = 0;
        }
#pragma unroll 1
        for (uint part = 0; part < count; part += PARTS_AT_ONCE) {
            Chunk read[PARTS_AT_ONCE][CHUNKS_AT_ONCE];
            UNROLLED(j, PARTS_AT_ONCE) UNROLLED(i, CHUNKS_AT_ONCE) {
                read[j][i] = from[(size_t)min(part + j, count - 1) * apart + first + i * GROUP];
            }
            // Without this, NVIDIA's compiler saves registers by making the reads two at a time.
            __asm__ volatile("bar.warp.sync -1;" ::: "memory");
            UNROLLED(j, PARTS_AT_ONCE) UNROLLED(i, CHUNKS_AT_ONCE) {
                sums[i] += part + j < count ? read[j][i] : (Chunk)0;
            }
        }
        UNROLLED(i, CHUNKS_AT_ONCE) {
            *chunk_in(tile, first + i * GROUP) = sums[i];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// The parts of a split sum meet in a tree. Each work-group leaves its tile in `room`, and the last
// to reach a meeting adds up its parts and goes on, so that none ever waits. The order of the
// additions is fixed. Returns whether this work-group ends up with the whole sum.
INLINE bool gather_parts(const Job *job, local real *tile, global uint *counters,
                         global Chunk *room) {
    counters += job->number * job->parts;
    room += (size_t)job->number * job->parts * TILE_CHUNKS;
    uint part = job->part;
#pragma unroll 1
    for (uint apart = 1; apart < job->parts; apart *= MEETING) {
        const uint first = part & ~(apart * MEETING - 1);
        const uint count = min((job->parts - first + apart - 1) / apart, (uint)MEETING);
        if (count == 1)
            continue;
#pragma unroll 4
        for (uint i = get_local_id(0); i < TILE_CHUNKS; i += GROUP)
            room[part * TILE_CHUNKS + i] = *chunk_in(tile, i);
        // No two meetings have the same second part, so its counter is this one's alone.
        if (!arrives_last(counters + first + apart, count))
            return false;
        add_tiles(tile, room + first * TILE_CHUNKS, apart * TILE_CHUNKS, count);
        part = first;
    }
    return true;
}

#define ROWS_AT_ONCE 16

// The work-group forms a grid over the tile, in which each item has `width` elements of some rows.
// That is a chunk or a single element, of which only .x then counts. An item reads many rows of C
// before it writes any, or each read would wait for the write before.
INLINE void write_tile(const Job *job, local const real *tile, uint width) {
#define READ(space, from) (width == 1 ? (Chunk)(*(from)) : *(space const Chunk *)(from))
#define EACH_ROW UNROLLED(i, ROWS_AT_ONCE) if (i * down < TILE_ROWS)
    const Product *p = &job->p;
    const uint id = get_local_id(0), across = TILE_COLUMNS / width, down = GROUP / across;
    const uint column = id % across * width, height = min(p->a.count - job->top, (uint)TILE_ROWS);
    if (job->left + column >= p->b.count)
        return;
    global real *const corner = p->c + (size_t)job->top * p->c_pitch + job->left + column;
#pragma unroll 1
    for (uint first = id / across; first < height; first += ROWS_AT_ONCE * down) {
        Chunk values[ROWS_AT_ONCE];
        EACH_ROW values[i] = 0;
        if (p->beta != 0) {
            EACH_ROW values[i] =
                READ(global, corner + (size_t)min(first + i * down, height - 1) * p->c_pitch);
        }
        EACH_ROW {
            const Chunk sums = READ(local, tile + (first + i * down) * TILE_PITCH + column);
            values[i] = p->alpha * sums + p->beta * values[i];
        }
        EACH_ROW {
            global real *to = corner + (size_t)(first + i * down) * p->c_pitch;
            if (first + i * down < height && width == 1)
                *to = values[i].x;
            else if (first + i * down < height)
                *(global Chunk *)to = values[i];
        }
    }
}

// Takes the tile to C, after the barrier that follows its stores. `room` is free workspace.
INLINE void deliver_tile(const Job *job, local real *tile, global uchar *workspace,
                         global uchar *room) {
    if (!gather_parts(job, tile, (global uint *)workspace, (global Chunk *)room))
        return;
    if (job->p.is_aligned)
        write_tile(job, tile, CHUNK);
    else
        write_tile(job, tile, 1);
}
