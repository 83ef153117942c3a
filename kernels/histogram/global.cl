// The plainest histogram: one item for each sample, which it counts with an atomic in global
// memory.
#include "common.h"

kernel void histogram(global Count *restrict counts, global const SAMPLE *restrict samples,
                      ulong n) {
    const size_t i = get_global_id(0);
    if (i < n) {
        add_to_bin(counts, samples[i], 1);
    }
}
