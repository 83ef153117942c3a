/* Where a buffer, an image or an allocation lies in the underlying memory. Two objects can share
 * bytes through a parent buffer, a host pointer or SVM, and their spans then overlap. */
#ifndef HMEM_CAPTURE_SPANS_H
#define HMEM_CAPTURE_SPANS_H

#include "capture/loader.h"

#include <stdint.h>

typedef struct {
    cl_mem owner; /* the outermost object; NULL if `start` is an address */
    uintptr_t start;
    size_t bytes;
} Span;

/* An image over a buffer counts as all of that buffer. */
Span span_of_object(cl_mem object);

static inline bool spans_overlap(const Span *a, const Span *b) {
    return a->bytes && b->bytes && a->owner == b->owner && a->start < b->start + b->bytes &&
           b->start < a->start + a->bytes;
}

#endif
