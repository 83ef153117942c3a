/* For each problem that `hmem explain` knows, a kernel that has it and a twin that is cured. A
 * comment marks the line that must be named. Arrays hold n * n elements. */

#define ARGUMENTS global float *out, global const float *in, int n
#define I ((int)get_global_id(0))
#define J ((int)get_global_id(1))

kernel void uncoalesced(ARGUMENTS) {
    float value = in[J * n + I];
    out[I * n + J] = value; /* uncoalesced */
}

#define TRANSPOSE_FROM_TILE(PADDING)                                                               \
    local float tile[32][32 + PADDING];                                                            \
    int x = get_local_id(0), left = get_group_id(0) * 32, top = get_group_id(1) * 32;              \
    for (int y = get_local_id(1); y < 32; y += 8)                                                  \
        tile[y][x] = in[(top + y) * n + left + x];                                                 \
    barrier(CLK_LOCAL_MEM_FENCE);

kernel void uncoalesced_cured(ARGUMENTS) {
    TRANSPOSE_FROM_TILE(1)
    for (int y = get_local_id(1); y < 32; y += 8)
        out[(left + y) * n + top + x] = tile[x][y];
}

kernel void bank_conflict(ARGUMENTS) {
    TRANSPOSE_FROM_TILE(0)
    for (int y = get_local_id(1); y < 32; y += 8) {
        float value = tile[x][y]; /* bank_conflict */
        out[(left + y) * n + top + x] = value;
    }
}

kernel void bank_conflict_cured(ARGUMENTS) {
    TRANSPOSE_FROM_TILE(1)
    for (int y = get_local_id(1); y < 32; y += 8)
        out[(left + y) * n + top + x] = tile[x][y];
}

kernel void repeated_access(ARGUMENTS) {
    out[I] = 0;
    for (int k = 0; k < n; k++)
        out[I] += in[k * n + I % n]; /* repeated_access */
}

kernel void repeated_access_cured(ARGUMENTS) {
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += in[k * n + I % n];
    out[I] = sum;
}

constant float weights[32] = {1, 2, 3, 4, 5, 6, 7, 8};

kernel void divergent_constant(ARGUMENTS) {
    int first = (int)(fabs(in[I]) * 255);
    float sum = 0;
    for (int k = 0; k < 8; k++)
        sum += weights[(first + 37 * k) & 31]; /* divergent_constant */
    out[I] = sum;
}

kernel void divergent_constant_cured(ARGUMENTS, global const float *table) {
    int first = (int)(fabs(in[I]) * 255);
    float sum = 0;
    for (int k = 0; k < 8; k++)
        sum += table[(first + 37 * k) & 31];
    out[I] = sum;
}

kernel void atomic_contention(global int *bins, global const float *in, int n) {
    atomic_inc(&bins[(int)(fabs(in[I]) * 255) & 7]); /* atomic_contention */
}

kernel void atomic_contention_cured(global int *bins, global const float *in, int n) {
    local int own[8];
    if (get_local_id(0) < 8)
        own[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&own[(int)(fabs(in[I]) * 255) & 7]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) < 8)
        atomic_add(&bins[get_local_id(0)], own[get_local_id(0)]);
}

#define FOUR_SUMS(k) (sums[k] * sums[k + 1] + sums[k + 2] * sums[k + 3])
#define PRODUCT_OF_SUMS FOUR_SUMS(0) * FOUR_SUMS(4) + FOUR_SUMS(8) * FOUR_SUMS(12)

/* n is a multiple of 16, which the compiler cannot know. */
kernel void spill(ARGUMENTS) {
    float sums[16] = {0}, value = in[I];
    for (int k = 0; k < 64; k++)
        sums[(k * (n + 1)) & 15] += value * k; /* spill */
    out[I] = PRODUCT_OF_SUMS;
}

kernel void spill_cured(ARGUMENTS) {
    float sums[16] = {0}, value = in[I];
#pragma unroll
    for (int k = 0; k < 64; k++)
        sums[k & 15] += value * k;
    out[I] = PRODUCT_OF_SUMS;
}

/* One element in eight takes long. */
float refine(float value, int n) {
    for (int k = 0; k < min(n, 1024) / 2; k++)
        value = value * 0.5f + 0.25f * value * value;
    return value;
}

kernel void divergence(ARGUMENTS) {
    float value = in[I];
    if (I % 8 == 0) /* divergence */
        value = refine(value, n);
    out[I] = value;
}

kernel void divergence_cured(ARGUMENTS) {
    float value = in[I];
    if (I / 32 % 8 == 0)
        value = refine(value, n);
    out[I] = value;
}

/* The twins differ only in their work-groups. */
kernel void low_occupancy(ARGUMENTS) {
    out[I] = 2 * in[I]; /* low_occupancy */
}

kernel void low_occupancy_cured(ARGUMENTS) {
    out[I] = 2 * in[I];
}
