/* Moves a large transfer of pageable memory through pinned memory, by several threads. A driver
 * does the same with one thread, which cannot copy as fast as the bus can carry. */
#ifndef HMEM_CAPTURE_STAGING_H
#define HMEM_CAPTURE_STAGING_H

#include "capture/timing.h"

/* The arguments of a blocking clEnqueueWriteBuffer or clEnqueueReadBuffer. */
typedef struct {
    cl_command_queue queue;
    cl_mem buffer;
    size_t offset, size;
    char *host;
    bool is_upload;
} Transfer;

/* Makes the whole transfer, if staging is on and suits it. If this returns false, the caller must
 * make the transfer in the usual way. */
bool staging_try(const Transfer *transfer, EVENTS);

/* Mapped memory may be pinned already, and staging it would only add a copy. */
void staging_note_mapping(const void *address, size_t bytes);

#endif
