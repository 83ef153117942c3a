/* Finds uploads of bytes that were uploaded before. */
#ifndef HMEM_CAPTURE_UPLOADS_H
#define HMEM_CAPTURE_UPLOADS_H

#include "capture/ledger.h"

#include <stddef.h>

/* The tally of repeated uploads if this is one, else NULL. */
Tally *upload_repeated(const void *contents, size_t size);

/* Counts the copy of CL_MEM_COPY_HOST_PTR, which has no event, by the time of the call. */
void upload_at_creation(const void *contents, size_t size, uint64_t time);

#endif
