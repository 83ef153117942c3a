/* An element seen as its lanes: each scalar field, each lane of a vector, and each item of a short
 * list of those. The items of any other list share their lanes. Lanes are numbered from 0. */
#ifndef HMEM_CORE_LANES_H
#define HMEM_CORE_LANES_H

#include "core/type.h"

/* At most SCALAR_BLOCK like scalars, side by side. They take `lanes` lanes in turn; where they
 * go round more than once, that is a power of two. */
typedef struct {
    size_t offset, count;
    Scalar scalar;
    size_t first_lane, lanes;
} Run;

size_t lanes_count(const Type *type);

/* Visits `count` elements in order. Padding and pointers are passed over. */
typedef void (*LaneVisitor)(void *context, const Run *run);
void lanes_each_run(const Type *type, size_t count, LaneVisitor visit, void *context);

static inline size_t run_lane(const Run *run, size_t index) {
    return run->first_lane + (index < run->lanes ? index : index & (run->lanes - 1));
}

static inline size_t run_offset(const Run *run, size_t index) {
    return run->offset + index * scalars[run->scalar].size;
}

/* Names the scalar at an offset in one element as Lua would reach it, as in ".position[2]". */
typedef char PartName[96];
void lanes_name_part(const Type *type, size_t offset, PartName name);

#endif
