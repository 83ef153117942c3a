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
