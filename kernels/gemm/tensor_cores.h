// NVIDIA's tensor cores for parts of floats, through inline PTX: mma.sync since Ampere, and wgmma
// on Hopper, where four warps form a warpgroup that multiplies 64 rows by TILE_N columns at once.
//
// Either way, a warp's sums of 16 rows by 8 columns are a float4 in each lane. Lane 4g + t holds
// columns 2t and 2t + 1 of row g, and then of row g + 8.

INLINE uint local_address(local const void *pointer) {
    return (uint)(size_t)pointer;
}

INLINE uint from_first_lane(uint value) {
    uint first;
    __asm__ volatile("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(first) : "r"(value));
    return first;
}

// Taken from one lane, so that the compiler keeps what follows from it in uniform registers.
INLINE uint warp_index(void) {
    return from_first_lane((uint)get_local_id(0) / 32);
}

// The scale of bfloat.h may cost each term 2^-85, which does not show in a sum of this size for
// each term.
#define CLEAR_OF_UNDERFLOW 0x1p-60f

// NaN in place of each sum that is under `least`, so that mend_tile computes it again.
INLINE float4 distrust_under(float4 sums, float least) {
    return select(sums, (float4)NAN, fabs(sums) < least);
}

INLINE bool are_finite(const float4 *sums) {
    float4 zeros = 0; // or NaN
    UNROLLED(j, TILE_N / 8) {
        zeros = fma(sums[j], (float4)0, zeros);
    }
    return zeros.x + zeros.y + zeros.z + zeros.w == 0;
}

// Two floats whose product is 2^exponent, which may itself be beyond a float's range. NVIDIA's
// ldexp is far slower than multiplying by both.
INLINE float2 factors_of(int exponent) {
    const int first = exponent >> 1;
    return (float2)(as_float((127 + first) << 23), as_float((127 + exponent - first) << 23));
}

// Lanes 8i to 8i+7 name the lines of matrix i. Each lane gets its pair of parts from all four.
INLINE uint4 load_matrices(local const uint4 *line) {
    uint x, y, z, w;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                     : "r"(local_address(line))
                     : "memory");
    return (uint4)(x, y, z, w);
}

// The products of parts that matter, for each of some slabs of 16 terms, the smallest first. Part 0
// is the highest.
#define EACH_PRODUCT(parts, slabs)                                                                 \
    UNROLLED(turn, parts) UNROLLED(column_part, parts) UNROLLED(d, slabs) if (ROW_PART(parts) >= 0)
#define ROW_PART(parts) ((parts)-1 - turn - column_part)
#define IS_FIRST_PRODUCT (turn + column_part + d == 0)

#if !WGMMA

#define DECLARE_PRODUCT_REGISTERS() (void)0

// Each adds to `sum` a warp's product of 16 rows and 8 columns, of 16 terms.
#define DEFINE_MMA(name, type)                                                                     \
    INLINE float4 name(uint4 rows, uint2 columns, float4 sum) {                                    \
        float x = sum.x, y = sum.y, z = sum.z, w = sum.w;                                          \
        __asm__("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                     \
                "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                  \
                : "+f"(x), "+f"(y), "+f"(z), "+f"(w)                                               \
                : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(columns.x),              \
                  "r"(columns.y));                                                                 \
        return (float4)(x, y, z, w);                                                               \
    }
DEFINE_MMA(mma_f16, "f16")
DEFINE_MMA(mma_bf16, "bf16")

#else

// wgmma needs the target sm_90a, and NVIDIA's OpenCL compiler only emits sm_90. So those
// instructions are written as PTX comments; the host takes the program's PTX, changes its target,
// uncomments them and builds it again. From driver 580, that target also allows a kernel
// 227 KiB of local memory.
#define SM_90A "//sm_90a "

// A product lives in the PTX registers p0, p1 and so on: wgmma writes them long after it is issued,
// so the compiler must not think of them as values that it may move.
#define DECLARE_PRODUCT_REGISTERS() __asm__ volatile(".reg .f32 p<64>;")

#define TEN(p) p "0," p "1," p "2," p "3," p "4," p "5," p "6," p "7," p "8," p "9,"
#define REGISTERS_32 TEN("p") "p10,p11,p12,p13,p14,p15"
#define REGISTERS_64 TEN("p") TEN("p1") TEN("p2") "p30,p31"
#define REGISTERS_128 TEN("p") TEN("p1") TEN("p2") TEN("p3") TEN("p4") TEN("p5") "p60,p61,p62,p63"
#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)

// The start of an instruction that adds 16 terms to the product. Its operands follow.
#define WGMMA_OF(type)                                                                             \
    SM_90A "wgmma.mma_async.sync.aligned.m64n" TEXT_OF(TILE_N) "k16.f32." type "." type            \
                                                               " {" JOIN(REGISTERS_, TILE_N) "}, "

// The same place, but one that the compiler keeps in a register. It would otherwise ask the
// hardware where local memory starts each time, on the way to a step's first product.
#define KEPT(type, pointer) ((local type *)(size_t)from_first_lane(local_address(pointer)))

// Where wgmma's matrices of 8 lines by 16 bytes start in local memory. That of the next 16 bytes
// follows at once. Adding to the result moves it on by uint4.
INLINE uint matrices_at(local const void *first) {
    return (local_address(first) / 16 & 0x3fff) | 8 << 16;
}

// The matrix of the next 8 lines is `pitch` uint4 away.
INLINE ulong describe(uint matrices, uint pitch) {
    return as_ulong((uint2)(matrices, pitch));
}

// A signal is an mbarrier, given by its address. It fires once in each lap of a ring, when `count`
// items have arrived.
INLINE void open_signal(uint signal, uint count) {
    __asm__ volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(signal), "r"(count) : "memory");
}

INLINE void fire(uint signal) {
    __asm__ volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(signal) : "memory");
}

// Waits until a signal has fired for an even lap (0), or an odd one (1). A new signal counts as
// having fired for an odd one.
INLINE void await(uint signal, uint lap) {
    uint has_fired;
    do {
        __asm__ volatile("{ .reg .pred fired;\n"
                         "mbarrier.try_wait.parity.shared.b64 fired, [%1], %2;\n"
                         "selp.u32 %0, 1, 0, fired; }"
                         : "=r"(has_fired)
                         : "r"(signal), "r"(lap)
                         : "memory");
    } while (!has_fired);
}

// Makes what this item stored visible to wgmma and to bulk copies, from the next barrier on.
INLINE void publish_stores(void) {
    __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

INLINE void open_product(void) {
    __asm__ volatile(SM_90A "wgmma.fence.sync.aligned;" ::: "memory");
}

INLINE void commit_product(void) {
    __asm__ volatile(SM_90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

#define ADD_FOUR(sums, j)                                                                          \
    {                                                                                              \
        float x = sums[j].x, y = sums[j].y, z = sums[j].z, w = sums[j].w;                          \
        __asm__ volatile("add.f32 %0, %0, p%4; add.f32 %1, %1, p%5;\n"                             \
                         "add.f32 %2, %2, p%6; add.f32 %3, %3, p%7;"                               \
                         : "+f"(x), "+f"(y), "+f"(z), "+f"(w)                                      \
                         : "n"(4 * (j)), "n"(4 * (j) + 1), "n"(4 * (j) + 2), "n"(4 * (j) + 3));    \
        sums[j] = (float4)(x, y, z, w);                                                            \
    }
#define ADD_EIGHT(sums, j) ADD_FOUR(sums, j) ADD_FOUR(sums, j + 1)

// Waits for the product, and adds it to the sums.
INLINE void add_product(float4 *sums) {
    __asm__ volatile(SM_90A "wgmma.wait_group.sync.aligned 0;" ::: "memory");
    ADD_EIGHT(sums, 0);
    ADD_EIGHT(sums, 2);
#if TILE_N > 32
    ADD_EIGHT(sums, 4);
    ADD_EIGHT(sums, 6);
#endif
#if TILE_N > 64
    ADD_EIGHT(sums, 8);
    ADD_EIGHT(sums, 10);
    ADD_EIGHT(sums, 12);
    ADD_EIGHT(sums, 14);
#endif
}

#endif
