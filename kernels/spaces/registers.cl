/* Each work-item sweeps over a private array, stirring every value with the next. All stay live
 * throughout, so the array takes a register a value, or else a place in memory. */
#include "spaces.h"

/* Words in the array. */
#ifndef VALUES
#define VALUES 32
#endif

/* 1 adds `zero` to every index. Registers have no addresses, so the array must go to memory. */
#ifndef DYNAMIC
#define DYNAMIC 0
#endif

/* If not 0, the one work-group size allowed. The compiler must fit that many work-items. */
#ifndef REQUIRED_GROUP
#define REQUIRED_GROUP 0
#endif

#if REQUIRED_GROUP
__attribute__((reqd_work_group_size(REQUIRED_GROUP, 1, 1)))
#endif
kernel void
stir(global uint *out, global const uint *in, uint sweeps, uint zero) {
    uint values[VALUES], seed = in[get_global_id(0)], sum = 0;
#pragma unroll
    for (uint k = 0; k < VALUES; k++)
        values[k] = seed + k * k;
#pragma unroll 1
    for (uint sweep = 0; sweep < sweeps; sweep++) {
        uint shift = DYNAMIC ? zero * sweep : 0;
#pragma unroll
        for (uint k = 0; k < VALUES; k++)
            values[k + shift] += values[k + shift] * values[(k + 1) % VALUES + shift] + sweep;
    }
#pragma unroll
    for (uint k = 0; k < VALUES; k++)
        sum = sum * 3 + values[k];
    out[get_global_id(0)] = sum;
}
