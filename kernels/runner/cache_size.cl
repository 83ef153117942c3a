/* Finds a device's last cache by the time of dependent loads. A set is a power of two of blocks. */

enum { LINE_WORDS = 32, BLOCK_LINES = 2048 };

/* Visits all of a power of two of places before any repeats, in an order that no prefetcher
 * follows. */
uint place_after(uint place, uint places) {
    return (place * 1664525U + 1013904223U) & (places - 1);
}

/* Each line's first word names the next line. The chain takes a whole block before it leaves, as
 * misses of the address translation's caches would look like those of one more, larger cache. */
kernel void link_lines(global uint *chain, uint lines) {
    const uint line = get_global_id(0), next = place_after(line, BLOCK_LINES);
    uint block = line / BLOCK_LINES;
    if (next == 0)
        block = place_after(block, lines / BLOCK_LINES);
    chain[line * LINE_WORDS] = (block * BLOCK_LINES + next) * LINE_WORDS;
}

/* Reads every line, which leaves as many in the cache as fit. No line names UINT_MAX. */
kernel void touch_lines(global uint *chain) {
    if (chain[get_global_id(0) * LINE_WORDS] == UINT_MAX)
        chain[1] = 0;
}

/* Goes on from where the last call stopped, so that it meets no line that only it has cached. */
kernel void follow_lines(global const uint *chain, global uint *place, uint loads) {
    uint word = *place;
    for (uint i = 0; i < loads; i++)
        word = chain[word];
    *place = word;
}
