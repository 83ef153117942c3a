#include "capture/hash.h"

#include <string.h>

enum { LANES = 4 };

/* For a given word this is one-to-one, so a change in one word always changes the hash. */
static uint64_t mix(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    return (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + 1;
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size) {
    const char *next = bytes;
    uint64_t lanes[LANES] = {0}, words[LANES], hash = mix(seed, size);
    for (; size >= sizeof words; next += sizeof words, size -= sizeof words) {
        memcpy(words, next, sizeof words);
        for (int i = 0; i < LANES; i++)
            lanes[i] = mix(lanes[i], words[i]);
    }
    memset(words, 0, sizeof words);
    if (size > 0)
        memcpy(words, next, size);
    for (int i = 0; i < LANES; i++)
        hash = mix(hash, mix(lanes[i], words[i]));
    return hash ^ hash >> 32;
}
