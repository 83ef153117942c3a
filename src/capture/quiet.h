/* A snapshot needs the device to hold still. But a command may itself be waiting for the host, and
 * then waiting for it inside a launch would never end. So every wait here has a time limit. The
 * limit is shorter if the application uses things that can make a command wait for the host, such
 * as user events. */
#ifndef HMEM_CAPTURE_QUIET_H
#define HMEM_CAPTURE_QUIET_H

#include "capture/loader.h"

/* Every launch is made between these. An exclusive one keeps other threads' launches out. */
void quiet_enter(bool exclusive);
void quiet_leave(void);

/* Whether this thread is the driver's, inside an event callback, where it must not wait. */
bool quiet_in_callback(void);

/* Waits for these events and for every queue of the context. False if it gave up. */
bool quiet_drain(cl_context context, cl_uint wait_count, const cl_event *waits);

/* Waits for one command. False if it gave up, or the command failed. */
bool quiet_wait(cl_command_queue queue, cl_event event);

/* Adds to the number of allocations and mappings that the host may write while a kernel reads them.
 * While there are any, a kernel may be waiting for a flag in one. */
void quiet_count_shared_memory(int change);

#endif
