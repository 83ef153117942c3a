/* Where each program came from, and what its builds cost. */
#ifndef HMEM_CAPTURE_PROGRAMS_H
#define HMEM_CAPTURE_PROGRAMS_H

#include "capture/handles.h"
#include "capture/substitutes.h"

#include <stdint.h>

typedef struct {
    Handle handle;
    /* "source", "spirv", "specialized", "binary", "linked", "mixed" if its devices had different
     * builds, or NULL for a binary that has the identity of the program that it came from */
    const char *form;
    char *source;
    uint64_t content;       /* the hash of its SPIR-V or its binary */
    uint64_t identity;      /* once built, the hash of its code, its headers and its options */
    bool replayable;        /* none of it is only a binary */
    cl_device_id built_for; /* the first device that its last build named, if it named any */
    Substitute *_Atomic substitutes;
} Program;

#endif
