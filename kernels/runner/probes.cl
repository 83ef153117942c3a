/* The runner's own kernels. */

/* Its time is the launch floor. It takes an argument, as any real kernel does. */
kernel void nothing(int unused) {}

/* Reads every element, so that what the caches held before is pushed out. The ballast holds only
 * small numbers, so only `dirty` causes a store; the compiler cannot know that, and keeps the load.
 */
kernel void evict(global uint4 *ballast, uint dirty) {
    uint4 value = ballast[get_global_id(0)];
    if ((value.x | value.y | value.z | value.w) == UINT_MAX || dirty)
        ballast[get_global_id(0)] = value ^ 1;
}

/* Fills a core's arithmetic units and touches no memory, so its time tells whether other work
 * shares the core. `one` is 1, which the compiler cannot know. Result files hold this kernel's
 * time: changing its work would spoil comparisons with them. */
kernel void control(float one) {
    enum { CHAINS = 12, STEPS = 16000 };
    float4 sums[CHAINS], total = 0;
#pragma unroll
    for (int c = 0; c < CHAINS; c++)
        sums[c] = (float4)(1, 2, 3, 4) * (c + one);
    for (int step = 0; step < STEPS; step++) {
#pragma unroll
        for (int c = 0; c < CHAINS; c++)
            sums[c] = sums[c] * one + one;
    }
#pragma unroll
    for (int c = 0; c < CHAINS; c++)
        total += sums[c];
    volatile float4 kept = total;
    (void)kept;
}

/* One to one in either argument, so a change of any single word changes the result. */
uint mix_in(uint state, uint word) {
    state = (state ^ word) * 0x9e3779b1U;
    return state ^ state >> 15;
}

/* Hashes 512 bytes into each of `words`, for src/core/digest.c. The 64 work-items of a group share
 * a tile, and read it side by side. */
kernel void condense(global uint *words, global const uint4 *data, ulong first) {
    enum { LANES = 64, LOADS = 32 };
    data += first + get_group_id(0) * LANES * LOADS + get_local_id(0);
    uint state = 0;
    for (int load = 0; load < LOADS; load++) {
        uint4 value = data[load * LANES];
        state = mix_in(mix_in(mix_in(mix_in(state, value.x), value.y), value.z), value.w);
    }
    words[get_global_id(0)] = state;
}

/* Sets a flag if two arrays differ in any bit, so that equal ones need not travel to the host. */
kernel void differ(global const uint *a, global const uint *b, ulong count, global uint *flag) {
    size_t i = get_global_id(0);
    if (i < count && a[i] != b[i])
        atomic_xchg(flag, 1);
}
