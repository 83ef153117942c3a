/* Every work-item evaluates a polynomial whose coefficients are a small table.
 *
 *     spread 0, broadcast:   lanes 0 1 2 3 ... read words k  k    k     k    ...
 *     spread 1, adjacent:    lanes 0 1 2 3 ... read words k  k+1  k+2   k+3  ...
 *     spread 4, divergent:   lanes 0 1 2 3 ... read words k  k+4  k+8   k+12 ...
 *
 * A constant cache serves one address at a time, and a data cache one line. So adjacent reads show
 * which of the two a table is really in.
 */
#include "spaces.h"

/* Words between the reads of neighbouring lanes. */
#ifndef SPREAD
#define SPREAD 0
#endif

/* The table's contents, for the kernels that have it at program scope. */
#ifndef COEFFICIENTS
#define COEFFICIENTS 1, 2, 3
#endif

/* A macro, as no one pointer type covers every address space. `terms` comes at run time, so that a
 * program-scope table is read, and not folded into the code. */
#define EVALUATE(table)                                                                            \
    uint i = get_global_id(0), first = i % LANES * SPREAD, sum = 0;                                \
    for (uint k = 0; k < terms; k += 16)                                                           \
        for (uint j = 0; j < 16; j++)                                                              \
            sum = sum * (2 * i + 1) + table[(first + k + j) % TABLE_WORDS];                        \
    out[i] = sum

kernel void from_constant(global uint *out, constant uint *table, uint terms) {
    EVALUATE(table);
}

kernel void from_global(global uint *out, global const uint *restrict table, uint terms) {
    EVALUATE(table);
}

typedef struct {
    uint words[TABLE_WORDS];
} Table;

/* GPUs keep a kernel's arguments in constant memory, whatever they do with `constant`. */
kernel void from_by_value(global uint *out, const Table table, uint terms) {
    EVALUATE(table.words);
}

constant uint constant_table[TABLE_WORDS] = {COEFFICIENTS};

kernel void from_program_constant(global uint *out, global const uint *unused, uint terms) {
    EVALUATE(constant_table);
}

#if __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_program_scope_global_variables)
global uint global_table[TABLE_WORDS] = {COEFFICIENTS};

kernel void from_program_global(global uint *out, global const uint *unused, uint terms) {
    EVALUATE(global_table);
}
#endif
