// The tuned histogram for CPUs: work-groups of one, each counting a contiguous slice into private
// tables with plain increments.
//
//   samples   | slice of item 0 | slice of item 1 | ...
//               0 1 2 3 0 1 2 3                          the table that counts each sample
//
// Neighbours go to different tables, so a run of equal samples does not wait on one counter.
#include "common.h"

// How many tables each item has: as many as fit the first-level cache.
#ifndef COPIES
#define COPIES (BINS <= 1024 ? 8 : BINS <= 4096 ? 2 : 1)
#endif

// Padding keeps a bin's copies from lying a multiple of 4 KiB apart, where stores alias loads.
#define ROW (BINS + 16)

kernel void histogram(global Count *restrict counts, global const SAMPLE *restrict samples,
                      ulong n) {
    uint tables[COPIES][ROW] = {{0}};
    const ulong slice = n / get_global_size(0) + 1;
    ulong i = slice * get_global_id(0);
    const ulong end = min(i + slice, n);

    for (; i + COPIES <= end; i += COPIES) {
#pragma unroll
        for (uint copy = 0; copy < COPIES; copy++) {
            tables[copy][samples[i + copy]]++;
        }
    }
    for (; i < end; i++) {
        tables[0][samples[i]]++;
    }

    for (uint bin = 0; bin < BINS; bin++) {
        uint tally = 0;
        for (uint copy = 0; copy < COPIES; copy++) {
            tally += tables[copy][bin];
        }
        add_to_bin(counts, bin, tally);
    }
}
