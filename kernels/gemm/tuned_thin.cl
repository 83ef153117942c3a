// The shape of `tuned` for a GPU's product with at most four rows, or under SWAP four columns.
// Such a product only streams its other operand, so nothing passes through local memory but the
// sums. A work-group takes LINES of that operand's lines, and all of its items read at once.

#include "product.h"

#ifndef THIN
#define THIN 1 // the most lines of the small operand
#endif
#ifndef LINES
#define LINES 16 // lines of the large operand for a work-group
#endif
#ifndef GROUP
#define GROUP 256
#endif
#ifndef BATCH
#define BATCH 8 // vectors that an item reads before it uses any
#endif
#ifndef SWAP
#define SWAP 0
#endif

#define LARGE_ALONG_TERMS (SWAP ? A_ALONG_TERMS : B_ALONG_TERMS)
#define SMALL_ALONG_TERMS (SWAP ? B_ALONG_TERMS : A_ALONG_TERMS)

// An item reads vectors of OWN_TERMS terms by OWN_LINES lines, and SHARES items share a line.
#define OWN_TERMS (LARGE_ALONG_TERMS ? VECTOR : 1)
#define OWN_LINES (VECTOR / OWN_TERMS)
#define SHARES (GROUP * OWN_LINES / LINES)
#define LEADERS MIN(GROUP / LINES, 16)

INLINE real add_every(local const real *first, uint apart, uint count) {
    real sum = 0;
    for (uint i = 0; i < count; i++)
        sum += first[i * apart];
    return sum;
}

// The small operand's factors for one vector of the large one.
INLINE Vector factors(Lines small, uint line, uint term) {
    global const real *from = term_of(small, min(line, small.count - 1), term);
#if OWN_TERMS == 1
    return *from;
#elif SMALL_ALONG_TERMS
    return *(global const Vector *)from;
#else
    const size_t pitch = small.pitch;
    return (Vector)(from[0], from[pitch], from[2 * pitch], from[3 * pitch]);
#endif
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void multiply(PRODUCT_PARAMETERS,
                                                                        uint4 grid) {
    local real shares[SHARES * LINES];
    const Place place = place_in(grid);
    const Product p = part_of(PRODUCT(place.product), place, grid, workspace);
    const Lines small = SWAP ? p.b : p.a, large = SWAP ? p.a : p.b;
    const uint id = get_local_id(0), first = (SWAP ? place.down : place.across) * LINES;
    const uint share = LARGE_ALONG_TERMS ? id % SHARES : id / (GROUP / SHARES);
    const uint line = LARGE_ALONG_TERMS ? id / SHARES : id % (GROUP / SHARES) * OWN_LINES;
    const uint source = min(first + line, large.count - OWN_LINES);

    Fetched sums[THIN];
    UNROLLED(i, THIN) {
        sums[i].whole = 0;
    }
    for (uint start = 0; start < p.k; start += BATCH * SHARES * OWN_TERMS) {
        // Past the end, an item reads the first term and drops it, so that no read needs a branch.
#define TERM(j) (start + ((j)*SHARES + share) * OWN_TERMS)
#define READABLE(j) (TERM(j) < p.k ? TERM(j) : 0)
        Vector terms[BATCH];
        UNROLLED(j, BATCH) {
            terms[j] = *(global const Vector *)term_of(large, source, READABLE(j));
        }
        // Without this, NVIDIA's compiler saves registers by making the reads two at a time.
        if (BATCH > 2)
            barrier(CLK_GLOBAL_MEM_FENCE);
        UNROLLED(j, BATCH) UNROLLED(i, THIN) {
            const Vector sum = sums[i].whole + factors(small, i, READABLE(j)) * terms[j];
            sums[i].whole = TERM(j) < p.k ? sum : sums[i].whole;
        }
    }

    UNROLLED(i, THIN) {
        UNROLLED(e, OWN_TERMS - 1) {
            sums[i].at[0] += sums[i].at[e + 1];
        }
        UNROLLED(e, OWN_LINES) {
            shares[share * LINES + line + e] = sums[i].at[e];
        }
        // Two rounds add up the shares: from all of them to LEADERS for each line, and then to one.
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < LEADERS * LINES)
            shares[id] = add_every(shares + id, LEADERS * LINES, SHARES / LEADERS);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < LINES)
            write_one(&p, SWAP ? first + id : i, SWAP ? i : first + id,
                      add_every(shares + id, LINES, LEADERS));
        if (i + 1 < THIN)
            barrier(CLK_LOCAL_MEM_FENCE);
    }
}
