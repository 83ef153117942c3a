/* The queue and the buffers that one check leaves for the next. On a GPU, making them takes far
 * longer than checking a short launch. One thread at a time may call these. */
#ifndef HMEM_CAPTURE_POOL_H
#define HMEM_CAPTURE_POOL_H

#include "capture/queues.h"

/* An in-order queue on the same device as the application's, or NULL. The pool owns it. If the
 * device or the context is another than at the last call, the pool starts afresh. */
cl_command_queue pool_open(const Queue *beside);

/* A buffer in that context with any contents, or NULL. */
cl_mem pool_take(size_t bytes);

/* Commands of the pool's queue may still be using the buffer. */
void pool_give_back(cl_mem buffer, size_t bytes);

#endif
