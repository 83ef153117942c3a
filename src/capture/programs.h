/* Where each program came from, and what its builds cost. */
#ifndef HMEM_CAPTURE_PROGRAMS_H
#define HMEM_CAPTURE_PROGRAMS_H

#include "capture/handles.h"
#include "capture/loader.h"

#include <stdint.h>

/* A program that `hmem apply` built to stand in for one of this program's kernels. */
typedef struct Substitute {
    struct Substitute *next;
    const void *change;
    cl_device_id device;
    cl_program program; /* NULL if the build failed */
} Substitute;

typedef struct {
    Handle handle;
    const char *form; /* "source", "spirv", "specialized", "binary" or "linked" */
    char *source;
    uint64_t content;  /* the hash of its SPIR-V or its binary */
    uint64_t identity; /* once built, the hash of its code, its headers and its options */
    bool replayable;   /* none of it is only a binary */
    Substitute *substitutes;
} Program;

#endif
