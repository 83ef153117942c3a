/* Works out which memory a kernel's arguments reach. Arguments that overlap share one region, so
 * that a replay sees the same aliasing. */
#ifndef HMEM_CAPTURE_REGIONS_H
#define HMEM_CAPTURE_REGIONS_H

#include "capture/contents.h"
#include "capture/journal.h"
#include "capture/kernels.h"

/* `regions` has room for one an argument. Returns NULL, or why the launch cannot be replayed. */
const char *regions_find(const Kernel *kernel, Region *regions, size_t *count);

/* Adds the lists `regions` and `arguments` to a snapshot's record. */
void regions_describe(Record *record, const Kernel *kernel, const Region *regions, size_t count);

#endif
