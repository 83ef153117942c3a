/* Every queue is made with profiling on. To an application that did not ask for it, it looks off.
 */
#ifndef HMEM_CAPTURE_QUEUES_H
#define HMEM_CAPTURE_QUEUES_H

#include "capture/devices.h"
#include "capture/handles.h"

enum { MAX_QUEUE_PROPERTIES = 32 };

typedef struct {
    Handle handle;
    cl_context context;
    cl_device_id device_id;
    Device *device;
    uint64_t number; /* from 1, in the order made */
    bool hides_profiling;
    cl_queue_properties asked[MAX_QUEUE_PROPERTIES]; /* the application's list, if it is hidden */
    size_t asked_count;
} Queue;

#endif
