/* Works out which memory a kernel's arguments reach. Arguments that overlap share one region, so
 * that a replay sees the same aliasing. */
#ifndef HMEM_CAPTURE_REGIONS_H
#define HMEM_CAPTURE_REGIONS_H

#include "capture/contents.h"
#include "capture/journal.h"
#include "capture/kernels.h"

/* `regions` has room for one region for each argument. Returns NULL, or why the launch cannot be
 * replayed. */
const char *regions_find(const Kernel *kernel, Region *regions, size_t *count);

/* The region in which an argument's memory lies, and its offset there; or NULL. */
const Region *regions_locate(const Argument *argument, const Region *regions, size_t count,
                             size_t *offset);

/* Adds the list `regions` to a record. */
void regions_describe(Record *record, const Region *regions, size_t count);

#endif
