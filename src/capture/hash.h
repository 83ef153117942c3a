/* A 64-bit hash that runs at the speed of memory. A capture names its programs by it, and
 * `hmem apply` must find them again, so it cannot change within a capture format. */
#ifndef HMEM_CAPTURE_HASH_H
#define HMEM_CAPTURE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* To hash several pieces, pass each one the hash of those before it. */
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);

#endif
