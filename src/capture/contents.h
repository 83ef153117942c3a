/* The memory that a launch can reach, and copying it into the spool. */
#ifndef HMEM_CAPTURE_CONTENTS_H
#define HMEM_CAPTURE_CONTENTS_H

#include "capture/objects.h"

#include <stdint.h>

/* A file starts with a gap of this size, where hmem later writes a .npy header. */
enum { HEADER_BYTES = 128 };

/* An image, an SVM or USM allocation, or the part of a buffer that some arguments cover. */
typedef struct {
    const char *memory; /* hmem's name for its kind, or "image" */
    void *base;         /* the image, the allocation's start, or the outermost buffer */
    size_t start, bytes;
    cl_mem reader; /* an object of the application's that is just this region, if there is one */
    bool is_address;
    Memory image;
    uint64_t hash; /* of its contents before the launch */
    bool changed;
} Region;

typedef struct {
    uint64_t hash;
    bool holds_pointers;
} Digest;

/* Reads the region, and writes it to the spool's file of that name unless that is NULL. `digest`
 * may be NULL too. Returns NULL, or why it failed: "device" or "disk". */
const char *contents_read(cl_command_queue queue, const Region *region, const char *file,
                          Digest *digest);

#endif
