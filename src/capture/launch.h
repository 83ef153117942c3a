/* One call that launches a kernel. */
#ifndef HMEM_CAPTURE_LAUNCH_H
#define HMEM_CAPTURE_LAUNCH_H

#include "capture/kernels.h"
#include "capture/queues.h"

typedef struct {
    Kernel *kernel;
    Site *site;
    const Queue *queue;
    cl_uint dimensions;
    const size_t *offset, *global, *group; /* the first and the last may be NULL */
    cl_uint wait_count;
    const cl_event *waits;
} Launch;

/* Passes the launch to the driver, with this kernel object. */
cl_int launch_enqueue(const Launch *launch, cl_kernel kernel, cl_event *event);

/* The launch as words with a space on each side, for the caller to free; or NULL. They are
 * `global=64x8`, `group=auto`, `offset=0x0`, and for the argument in each place from 1, `2:4096`
 * for the bytes of its memory or `3=40000000` for its value in hexadecimal. A capture stores them,
 * to say which launches a tuned value holds for. */
char *launch_facts(const Launch *launch);

#endif
