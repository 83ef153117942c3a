/* Moving bytes between any two kinds of memory, and hints about where they should be. */
#ifndef HMEM_CORE_TRANSFER_H
#define HMEM_CORE_TRANSFER_H

#include "core/command.h"
#include "core/memory.h"

/* One end of a copy: a place in a memory, or host bytes. Host bytes that come from a mapping name
 * its memory too, which keeps them valid while the copy runs. */
typedef struct {
    Memory *memory;
    size_t offset;
    void *host;
} Place;

/* These enqueue. Where OpenCL has no call for the job, the host does it at once instead. */
bool transfer_copy(Place to, Place from, size_t bytes, const Order *order, Event **event,
                   Error *error);
bool transfer_fill(Memory *memory, const void *pattern, size_t size, const Order *order,
                   Event **event, Error *error);
bool transfer_prefetch(Memory *memory, bool to_host, const Order *order, Event **event,
                       Error *error);
bool transfer_advise(Memory *memory, cl_uint advice, const Order *order, Event **event,
                     Error *error);

/* These wait for earlier commands on the memory, and for the transfer. */
bool transfer_read(Memory *memory, size_t offset, size_t bytes, void *data, Error *error);
bool transfer_write(Memory *memory, size_t offset, size_t bytes, const void *data, Error *error);

/* Copies at once between the host and a memory's own storage. It bypasses hmem's ordering,
 * accessors and timeline, so the caller must have waited for whatever uses those bytes. */
bool transfer_unrecorded(Place to, Place from, size_t bytes, Error *error);

/* Bulk work goes through host blocks of about this size, so its memory does not grow with it. */
enum { TRANSFER_BLOCK = 4 << 20 };

#endif
