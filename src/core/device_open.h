/* Making a device with its default queue. Closing it waits for its commands. */
#ifndef HMEM_CORE_DEVICE_OPEN_H
#define HMEM_CORE_DEVICE_OPEN_H

#include "core/device.h"

Device *device_open(Runtime *runtime, cl_device_id id, Error *error);

/* A device in an application's context, or behind its in-order queue. Both are retained. */
Device *device_borrow_context(Runtime *runtime, cl_context context, cl_device_id id, Error *error);
Device *device_borrow_queue(Runtime *runtime, cl_command_queue queue, Error *error);

#endif
