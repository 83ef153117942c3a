/* A work-group sums blocks of words, one a work-item. The kernels differ in where partial sums
 * meet.
 *
 *     a b c d e f g h      a tree: half of the work-items add the other half's sums,
 *     ae bf cg dh          with a barrier between levels
 *     aecg bfdh
 */
#include "spaces.h"

/* Work-items in a group: a power of two. */
#ifndef GROUP
#define GROUP 128
#endif

/* The blocks that each group sums. With only one, most of the time would go on starting groups. */
#ifndef BLOCKS
#define BLOCKS 8
#endif

/* A macro, as no one pointer type covers both address spaces. */
#define SUM_BY_TREE(sums, fence)                                                                   \
    uint item = get_local_id(0);                                                                   \
    for (uint k = 0; k < BLOCKS; k++) {                                                            \
        sums[item] = own_word(in, k);                                                              \
        for (uint active = GROUP / 2; active > 0; active /= 2) {                                   \
            barrier(fence);                                                                        \
            if (item < active)                                                                     \
                sums[item] += sums[item + active];                                                 \
        }                                                                                          \
        if (item == 0)                                                                             \
            out[get_group_id(0) * BLOCKS + k] = sums[0];                                           \
        barrier(fence);                                                                            \
    }

uint own_word(global const uint *in, uint block) {
    return in[(get_group_id(0) * BLOCKS + block) * GROUP + get_local_id(0)];
}

kernel void reduce_global(global uint *out, global const uint *in, global uint *work) {
    global uint *sums = work + get_group_id(0) * GROUP;
    SUM_BY_TREE(sums, CLK_GLOBAL_MEM_FENCE);
}

kernel void reduce_local(global uint *out, global const uint *in, global uint *unused) {
    local uint sums[GROUP];
    SUM_BY_TREE(sums, CLK_LOCAL_MEM_FENCE);
}

/* Sub-groups add in registers, so only their `count` sums meet in local memory. */
void gather_sums(global uint *out, uint block, local const uint *sums, uint count) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint total = 0;
        for (uint i = 0; i < count; i++)
            total += sums[i];
        out[get_group_id(0) * BLOCKS + block] = total;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

#if defined(cl_khr_subgroups) || defined(cl_intel_subgroups) || defined(__opencl_c_subgroups)
kernel void reduce_sub_group(global uint *out, global const uint *in, global uint *unused) {
    local uint sums[GROUP];
    for (uint k = 0; k < BLOCKS; k++) {
        uint sum = sub_group_reduce_add(own_word(in, k));
        if (get_sub_group_local_id() == 0)
            sums[get_sub_group_id()] = sum;
        gather_sums(out, k, sums, get_num_sub_groups());
    }
}
#endif

/* NVIDIA's OpenCL has no sub-group functions, but its PTX reaches the same hardware. */
#if defined(cl_nv_pragma_unroll) || defined(__NV_CL_C_VERSION)
kernel void reduce_warp(global uint *out, global const uint *in, global uint *unused) {
    local uint sums[GROUP / LANES];
    for (uint k = 0; k < BLOCKS; k++) {
        uint sum = own_word(in, k), other;
#pragma unroll
        for (uint apart = LANES / 2; apart > 0; apart /= 2) {
            asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
                         : "=r"(other)
                         : "r"(sum), "r"(apart));
            sum += other;
        }
        if (get_local_id(0) % LANES == 0)
            sums[get_local_id(0) / LANES] = sum;
        gather_sums(out, k, sums, GROUP / LANES);
    }
}
#endif
