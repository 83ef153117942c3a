/* Spreads a loop of the host's over its cores. */
#ifndef HMEM_CORE_PARALLEL_H
#define HMEM_CORE_PARALLEL_H

#include <stddef.h>

typedef void (*PartWorker)(const void *context, size_t first, size_t count);

/* Calls `work` on parts of the range from 0 to `count`, perhaps at the same time, and returns when
 * all have ended. Starting a thread takes time, so no part has fewer than `least` items. */
void parallel_for(size_t count, size_t least, PartWorker work, const void *context);

/* The cores that this process may use. */
size_t usable_cpus(void);

#endif
