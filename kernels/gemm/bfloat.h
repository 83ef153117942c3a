// Splits floats into bfloat16 parts, three of which hold a scaled float exactly.

#define WIDE_PARTS 3

// With the largest magnitudes under 2^48, no sum of 2^30 terms overflows.
#define SAFE_EXPONENT 47

// Eight floats as their parts, the highest first.
typedef struct {
    uint4 at[WIDE_PARTS];
} Parts;

// Returns a pair as bfloat16, and leaves what that rounds away.
INLINE uint take_part(float2 *pair) {
    uint part;
    __asm__("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(part) : "f"(pair->x), "f"(pair->y));
    *pair -= (float2)(as_float(part << 16), as_float(part & 0xffff0000u));
    return part;
}

INLINE Parts split_in_three(float8 terms) {
    float2 x = terms.s01, y = terms.s23, z = terms.s45, w = terms.s67;
    Parts parts;
    UNROLLED(part, WIDE_PARTS) {
        parts.at[part] = (uint4)(take_part(&x), take_part(&y), take_part(&z), take_part(&w));
    }
    return parts;
}
