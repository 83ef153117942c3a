/* Where each program came from, and what its builds cost. */
#ifndef HMEM_CAPTURE_PROGRAMS_H
#define HMEM_CAPTURE_PROGRAMS_H

#include "capture/handles.h"
#include "capture/substitutes.h"

#include <stdint.h>

typedef struct {
    Handle handle;
    const char *form; /* "source", "spirv", "specialized", "binary" or "linked" */
    char *source;
    uint64_t content;  /* the hash of its SPIR-V or its binary */
    uint64_t identity; /* once built, the hash of its code, its headers and its options */
    bool replayable;   /* none of it is only a binary */
    Substitute *_Atomic substitutes;
} Program;

#endif
