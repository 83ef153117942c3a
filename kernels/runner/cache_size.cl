/* Finds a device's last cache by the time of dependent loads, on sets of a power of two of lines.
 */

enum { LINE_WORDS = 32 };

/* Each line's first word names the next line. This generator visits all lines before any repeats,
 * in an order that no prefetcher follows. */
kernel void link_lines(global uint *chain, uint lines) {
    uint line = get_global_id(0);
    chain[line * LINE_WORDS] = ((line * 1664525U + 1013904223U) & (lines - 1)) * LINE_WORDS;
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
