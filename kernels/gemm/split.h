// How `tensor` holds its inputs: what tensor_pack.cl writes and tensor.cl reads.
//
// Each line, a row of A or a column of B, is scaled by a power of two that puts its largest
// magnitude in [2^14, 2^15), and each element is split into two halves, high + low, which together
// keep 23 bits. Lines and terms past the edge are zeros.
//
//               terms  0-7    8-15   0-7    8-15     A unit is 8 lines by 16 terms, stored as the
//                    +------+------+------+------+   four 8×8 matrices that tensor cores read, with
//            8 lines | high | high | low  | low  |   a uint4 for each line of each. A slab is the
//                    +------+------+------+------+   units of all lines for 16 terms: B's, then
//                    A's.

#define LINE_SIZE 4     // uint4 that a line takes in a slab
#define UNIT_SIZE 32    // uint4 in a unit
#define LOW_PARTS 16    // where a unit's low parts start
#define TOP_EXPONENT 14 // of a scaled line's largest magnitude
#define SMALL 0x1p7f    // a scaled magnitude under this adds little to |A|·|B|
#define LOSSY 0x1p-2f   // under this the low part is subnormal, and up to 2^-25 is lost
#define MIN_TERMS 32    // a shorter sum in fp32 rounds so little that the split would show

typedef struct __attribute__((aligned(16))) {
    int exponent; // the line was divided by 2^exponent
    uint small;   // how many elements are under SMALL
    uint lossy;   // how many of those are under LOSSY and not zero; more than k for Inf or NaN
} Line;

// Whether splitting keeps an element of C at fp32 accuracy, given the counts of its row and column
// added together. The lossy terms cost at most lossy × 2^-25 × 2^15, and the k - small terms with
// two large factors put at least 2^14 each into |A|·|B|: the loss is then under 2^-24 of it.
INLINE bool splits_accurately(ulong small_plus_lossy, bool any_lossy, uint k) {
    return k >= MIN_TERMS && (!any_lossy || small_plus_lossy <= k);
}

// The workspace holds the slabs, then a Line for each line, then a flag for each tile of C.
// `packing` is the padded numbers of B's lines and of A's, and the number of slabs.
INLINE size_t slab_size(uint4 packing) {
    return (size_t)(packing.x + packing.y) * LINE_SIZE;
}

INLINE global Line *line_records(global uchar *workspace, uint4 packing) {
    return (global Line *)((global uint4 *)workspace + packing.z * slab_size(packing));
}

INLINE global uchar *tile_flags(global uchar *workspace, uint4 packing) {
    return (global uchar *)(line_records(workspace, packing) + packing.x + packing.y);
}
