/* What a device tells the watch of a checked run, in watch.h, about its memory. */
#ifndef HMEM_CORE_OBSERVER_H
#define HMEM_CORE_OBSERVER_H

#include "core/object.h"

/* The size of the guard zone at either end of an array. It is a multiple of a page, and of any
 * alignment that a device asks of a sub-buffer. */
enum { GUARD_BYTES = 64 << 10 };

struct Use;

typedef struct {
    bool (*after_guarding)(Memory *root, Error *error); /* NULL: arrays get no zones */
    bool (*before_command)(const struct Use *uses, size_t count, bool kernel, Error *error);
    /* These two are called only for a root that has been given a `watched`. */
    bool (*before_host_write)(const Memory *memory, Error *error);
    void (*before_freeing)(Memory *root);
} Observer;

#endif
