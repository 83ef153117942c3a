// The test for convergence: how far any number of the grid has moved between two copies of it.
//
// The host defines:
//   CELL_BYTES     the size of a cell
//   EACH_RUN(DO)   DO(kind, type, offset, count) for each run of like numbers in a cell, where
//                  `kind` is whole, single or twice
//   MISALIGNED     1 for a packed struct, whose numbers may lie anywhere
//   ITEM_STRETCH   the neighbouring cells that a work-item takes at a time
//   GROUP_ITEMS    the work-group, a power of two

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#if MISALIGNED
#define PACKING __attribute__((packed))
#else
#define PACKING
#endif

// Each kind of number has its own maximum, so none is rounded and no device needs double. Reals are
// kept as their bits, which have the order of their sizes and put NaN above infinity. An infinity
// that stays has not moved, so the host is also told whether there is one.
#define MOVED_whole(a, b) ((a) > (b) ? (ulong)(a) - (ulong)(b) : (ulong)(b) - (ulong)(a))
#define MOVED_single(a, b) ((a) == (b) ? 0 : as_uint((float)(a) - (float)(b)) & 0x7fffffffu)
#define MOVED_twice(a, b) ((a) == (b) ? 0 : as_ulong((a) - (b)) & 0x7ffffffffffffffful)
#define IS_INFINITE_whole(b) 0
#define IS_INFINITE_single(b) isinf((float)(b))
#define IS_INFINITE_twice(b) isinf(b)

#define COMPARE_RUN(kind, type, offset, count)                                                     \
    for (int i = 0; i < count; i++) {                                                              \
        typedef struct PACKING {                                                                   \
            type value;                                                                            \
        } Number;                                                                                  \
        const type a = ((global const Number *)(before + cell * CELL_BYTES + offset))[i].value;    \
        const type b = ((global const Number *)(after + cell * CELL_BYTES + offset))[i].value;     \
        kind = MOVED_##kind(a, b) > kind ? MOVED_##kind(a, b) : kind;                              \
        infinite |= IS_INFINITE_##kind(b);                                                         \
    }

// Each work-group writes its three maxima to `maxima`, and then 1 if it met an infinity.
kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void
largest_change(global const void *grid_before, global const void *grid_after, ulong cells,
               global ulong *maxima) {
    global const uchar *const before = grid_before;
    global const uchar *const after = grid_after;
    ulong whole = 0, twice = 0;
    uint single = 0, infinite = 0;
    for (ulong first = get_global_id(0) * ITEM_STRETCH; first < cells;
         first += get_global_size(0) * ITEM_STRETCH) {
        const ulong end = min(first + ITEM_STRETCH, cells);
        for (ulong cell = first; cell < end; cell++) {
            EACH_RUN(COMPARE_RUN)
        }
    }

    local ulong found[4][GROUP_ITEMS];
    const int item = get_local_id(0);
    found[0][item] = whole;
    found[1][item] = single;
    found[2][item] = twice;
    found[3][item] = infinite;
    for (int reach = GROUP_ITEMS / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int kind = 0; kind < 4 && item < reach; kind++)
            found[kind][item] = max(found[kind][item], found[kind][item + reach]);
    }
    for (int kind = 0; kind < 4 && item == 0; kind++)
        maxima[4 * get_group_id(0) + kind] = found[kind][0];
}
