/* A snapshot needs the device to hold still. Waiting for it inside a launch is safe only while no
 * command is itself waiting for the host, so this follows what may make one: user events, callbacks
 * and SVM atomics. While any is about, a wait gives up after a short time. */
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

/* From here on, a running kernel may be waiting for the host to write to memory. */
void quiet_expect_host_signals(void);

#endif
