// The CPU shape of `tuned`: work-groups of one item, wide vectors and no barriers.
//
//                    block_n              A group owns a block_m × block_n block of C. For each
//                +---+---+---+---+        BLOCK_K terms it packs B into panels in local memory,
//        BLOCK_K |   | B |   |   |        which stay in the second-level cache. Then it copies ROWS
//      BLOCK_K   +---+---+---+---+        rows of A at a time, which stay in the first level, and
//      +-----+   +---+---+---+---+        runs them along the panels. The sums of one strip and
// ROWS |  A  |   |   | # |   |   |        one panel (#) are ROWS × VECTORS vector registers.
//      +-----+   +---+---+---+---+
//                |      ...      | block_m

#ifndef LANES
#define LANES 8 // elements in a vector register; 2, 4, 8 or 16
#endif
#ifndef ROWS
#define ROWS 6 // rows in a strip
#endif
#ifndef VECTORS
#define VECTORS 2 // vectors across a panel
#endif
#ifndef BLOCK_K
#define BLOCK_K 256 // terms that are packed at once
#endif
#ifndef UNROLL
#define UNROLL 4 // terms in one turn of the inner loop
#endif
#ifndef AHEAD
#define AHEAD 8 // how many terms ahead a panel is prefetched
#endif

#include "product.h"

#define PANEL (VECTORS * LANES)
#define LINE (64 / (int)sizeof(real)) // elements in a cache line

#if TRANS_A
// A strip would use a fraction of each cache line that it reads, so several are copied at once.
#define STRIPS (ROWS % 4 == 0 ? 4 : 8)
#define STRIP_SIZE (ROWS * BLOCK_K + LINE)
#define IN_STRIP(row, term) ((term)*ROWS + (row))
#else
// The padding keeps a strip's rows in different cache sets.
#define STRIPS 1
#define STRIP_SIZE (ROWS * (BLOCK_K + LINE))
#define IN_STRIP(row, term) ((row) * (BLOCK_K + LINE) + (term))
#endif

typedef JOIN(REAL, LANES) vector;

#ifdef __clang__
// One instruction, where PoCL's vload may take several.
typedef vector __attribute__((aligned(sizeof(real)))) unaligned;
#define LOAD(from) (*(global const unaligned *)(from))
#define STORE(value, to) (*(global unaligned *)(to) = (value))
typedef real4 __attribute__((aligned(sizeof(real)))) unaligned4;
#define LOAD_4(from) (*(global const unaligned4 *)(from))
#define STORE_4(space, value, to) (*(space unaligned4 *)(to) = (value))
#else
#define LOAD(from) JOIN(vload, LANES)(0, from)
#define STORE(value, to) JOIN(vstore, LANES)(value, 0, to)
#define LOAD_4(from) vload4(0, from)
#define STORE_4(space, value, to) vstore4(value, 0, to)
#endif

#if defined(__x86_64__) || defined(__aarch64__) || defined(cl_intel_vec_len_hint)
// OpenCL's own prefetch takes no local memory and names no cache, and PoCL ignores it.
#define PREFETCH(at, level) __builtin_prefetch((const void *)(size_t)(at), 0, level)
#else
#define PREFETCH(at, level) (void)0
#endif
#define LEVEL_1 3
#define LEVEL_2 2

// Packs `width` columns of B into panels. The columns that fill up the last one are never written
// to C.
#if TRANS_B
#define AT_ONCE (PANEL % 4 == 0 ? 4 : 2) // columns
INLINE void pack_b(local vector *panels, global const real *b, size_t pitch, uint width,
                   uint depth) {
    for (uint x = 0; x < (width + PANEL - 1) / PANEL * PANEL; x += AT_ONCE) {
        local real *to = (local real *)(panels + x / PANEL * (depth + 1) * VECTORS) + x % PANEL;
        global const real *from[4];
        UNROLLED(i, 4) {
            from[i] = b + min(x + i, width - 1) * pitch;
        }
        uint term = 0;
        for (; PANEL % 4 == 0 && term + 4 <= depth; term += 4) {
            PREFETCH(from[0] + (8 + term / 4 % 4) * pitch + term, LEVEL_2);
            if (LINE < 16)
                PREFETCH(from[0] + (8 + (term / 4 + 2) % 4) * pitch + term, LEVEL_2);
            const real4 p = LOAD_4(from[0] + term), q = LOAD_4(from[1] + term);
            const real4 r = LOAD_4(from[2] + term), s = LOAD_4(from[3] + term);
            STORE_4(local, (real4)(p.x, q.x, r.x, s.x), to + term * PANEL);
            STORE_4(local, (real4)(p.y, q.y, r.y, s.y), to + (term + 1) * PANEL);
            STORE_4(local, (real4)(p.z, q.z, r.z, s.z), to + (term + 2) * PANEL);
            STORE_4(local, (real4)(p.w, q.w, r.w, s.w), to + (term + 3) * PANEL);
        }
        for (; term < depth; term++) {
            UNROLLED(i, AT_ONCE) {
                to[term * PANEL + i] = from[i][term];
            }
        }
    }
}
#else
INLINE void pack_b(local vector *panels, global const real *b, size_t pitch, uint width,
                   uint depth) {
    const uint whole = width / PANEL;
    for (uint term = 0; term < depth; term++, b += pitch) {
        for (uint panel = 0; panel < whole; panel++) {
            UNROLLED(j, VECTORS) {
                PREFETCH(b + 4 * pitch + panel * PANEL + j * LANES, LEVEL_2);
                panels[(panel * (depth + 1) + term) * VECTORS + j] =
                    LOAD(b + panel * PANEL + j * LANES);
            }
        }
        if (whole * PANEL < width) {
            local real *last = (local real *)(panels + (whole * (depth + 1) + term) * VECTORS);
            for (uint x = 0; x < PANEL; x++)
                last[x] = whole * PANEL + x < width ? b[whole * PANEL + x] : 0;
        }
    }
}
#endif

// Copies up to STRIPS strips of A. Rows past `height` repeat the last one.
#if TRANS_A
INLINE void copy_a(real *strips, global const real *a, size_t pitch, uint height, uint depth) {
    for (uint term = 0; term < depth; term++, a += pitch) {
        UNROLLED(line, STRIPS * ROWS / LINE + 1) {
            PREFETCH(a + 8 * pitch + line * LINE, LEVEL_1);
        }
        if (height < STRIPS * ROWS) {
            for (uint row = 0; row < (height + ROWS - 1) / ROWS * ROWS; row++)
                strips[row / ROWS * STRIP_SIZE + IN_STRIP(row % ROWS, term)] =
                    a[min(row, height - 1)];
            continue;
        }
        // The last four rows of a strip may overlap those before them.
        UNROLLED(strip, STRIPS) UNROLLED(four, (ROWS + 3) / 4) {
            const int row = MIN(4 * four, ROWS - 4);
            STORE_4(private, LOAD_4(a + strip * ROWS + row),
                    strips + strip * STRIP_SIZE + IN_STRIP(row, term));
        }
    }
}
#else
INLINE void copy_a(real *strip, global const real *a, size_t pitch, uint height, uint depth) {
    for (uint i = 0; i < ROWS; i++) {
        global const real *row = a + min(i, height - 1) * pitch;
        uint term = 0;
        for (; term + LANES <= depth; term += LANES)
            *(vector *)(strip + IN_STRIP(i, term)) = LOAD(row + term);
        for (; term < depth; term++)
            strip[IN_STRIP(i, term)] = row[term];
    }
}
#endif

// Adds the product of a strip and a panel to beta·C, from (row, column) to the edges of C.
INLINE void multiply_panel(const Product *p, size_t row, size_t column, const real *strip,
                           local const vector *panel, uint depth) {
    const size_t pitch = p->c_pitch;
    global real *c = p->c + row * pitch + column;
    vector sums[ROWS][VECTORS];
    UNROLLED(i, ROWS) UNROLLED(j, VECTORS) {
        sums[i][j] = 0;
        PREFETCH(c + i * pitch + j * LANES, LEVEL_2);
    }
#pragma unroll UNROLL
    for (size_t term = 0; term < depth; term++) {
        UNROLLED(line, (PANEL + LINE - 1) / LINE) {
            PREFETCH((local const real *)panel + (term + AHEAD) * PANEL + line * LINE, LEVEL_1);
        }
        UNROLLED(i, ROWS) UNROLLED(j, VECTORS) {
            sums[i][j] += strip[IN_STRIP(i, term)] * panel[term * VECTORS + j];
        }
    }
    if (row + ROWS <= p->a.count && column + PANEL <= p->b.count) {
        UNROLLED(i, ROWS) UNROLLED(j, VECTORS) {
            global real *to = c + i * pitch + j * LANES;
            const vector value = p->alpha * sums[i][j];
            STORE(p->beta == 0 ? value : value + p->beta * LOAD(to), to);
        }
        return;
    }
    vector edge[ROWS][VECTORS];
    UNROLLED(i, ROWS) UNROLLED(j, VECTORS) {
        edge[i][j] = sums[i][j];
    }
    for (uint i = 0; i < ROWS; i++) {
        for (uint x = 0; x < PANEL; x++)
            write_one(p, row + i, column + x, ((real *)edge[i])[x]);
    }
}

// `scratch` holds block_n × (BLOCK_K + 1) elements. ROWS divides block_m, and PANEL block_n.
// Longer sums than BLOCK_K grow in C. If C may not be read, `in_workspace` has them grow there.
kernel __attribute__((reqd_work_group_size(1, 1, 1))) void multiply(PRODUCT_PARAMETERS,
                                                                    uint block_m, uint block_n,
                                                                    uint in_workspace,
                                                                    local real *restrict scratch) {
    Product p = PRODUCT(get_group_id(2));
    if (in_workspace)
        p = into_workspace(p, workspace, get_group_id(2));
    const size_t top = get_group_id(1) * block_m, left = get_group_id(0) * block_n;
    const size_t bottom = min(top + block_m, (size_t)p.a.count), pitch = p.a.pitch;
    const uint width = min((size_t)block_n, p.b.count - left);
    local vector *panels = (local vector *)scratch;
    real strips[STRIPS * STRIP_SIZE] __attribute__((aligned(128)));

    for (size_t first = 0; first < p.k; first += BLOCK_K) {
        const uint depth = min((size_t)BLOCK_K, p.k - first);
        pack_b(panels, term_of(p.b, left, first), p.b.pitch, width, depth);
        for (size_t row = top, strip = 0; row < bottom; row += ROWS, strip = (strip + 1) % STRIPS) {
            global const real *rows = term_of(p.a, row, first);
            if (strip == 0)
                copy_a(strips, rows, pitch, bottom - row, depth);
            for (uint panel = 0; panel * PANEL < width; panel++) {
                // Each panel asks for a row of the next strip.
                for (uint i = panel; !TRANS_A && i < ROWS; i += (width + PANEL - 1) / PANEL) {
                    for (uint term = 0; term < depth; term += LINE)
                        PREFETCH(rows + (ROWS + i) * pitch + term, LEVEL_2);
                }
                multiply_panel(&p, row, left + panel * PANEL, strips + strip * STRIP_SIZE,
                               panels + panel * (depth + 1) * VECTORS, depth);
            }
        }
        p.beta = 1;
    }
}
