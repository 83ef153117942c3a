/* One work-item follows a chain that visits every cache line of a working set in shuffled order.
 * Each load's address is the load before, so none overlap and no prefetcher can guess the next.
 *
 *     chain:  | 3 . . . | 0 . . . | 1 . . . | 2 . . . |     a line's first word names the next line
 */
#include "spaces.h"

/* The word at which the chain stands after `step` loads. Every operation in the loop permutes the
 * numbers up to `mask`, so repeating it until the result is in range permutes the lines. */
uint stop(uint step, uint lines, uint line_words) {
    uint bits = 32 - clz(lines - 1), mask = (1U << bits) - 1, line = step % lines;
    do {
        for (int round = 0; round < 3; round++) {
            line = (line * 0x2c1b3c6dU + 0x297a2d39U) & mask;
            line ^= line >> (bits / 2 + 1);
        }
    } while (line >= lines);
    return line * line_words;
}

/* Also stores where a chase starts and, with no use of the chain, where it must end. */
kernel void link(global uint *chain, global uint *ends, uint lines, uint line_words, uint loads) {
    uint i = get_global_id(0);
    if (i < lines)
        chain[stop(i, lines, line_words)] = stop(i + 1, lines, line_words);
    if (i < 2)
        ends[i] = stop(i * loads, lines, line_words);
}

/* One lap by one work-group, which leaves the caches as an endless chase would. A chase short
 * enough to time would otherwise find its own few lines still cached, however large the set. */
kernel void lap(global const uint *chain, global uint *sink, uint lines, uint line_words) {
    uint sum = 0;
    for (uint i = get_local_id(0); i < lines; i += get_local_size(0))
        sum += chain[stop(i, lines, line_words)];
    sink[get_local_id(0)] = sum;
}

kernel void chase(global uint *out, global uint *chain, uint start, uint loads) {
    uint word = start;
#pragma unroll 16
    for (uint i = 0; i < loads; i++)
        word = chain[word];
    *out = word;
}
