/* Times commands by their events. Nothing here waits: an event is read once it has completed, at a
 * later call of the application's, so memory follows the commands in flight and not their total. */
#ifndef HMEM_CAPTURE_TIMING_H
#define HMEM_CAPTURE_TIMING_H

#include "capture/ledger.h"
#include "capture/loader.h"

/* The parameters that end every enqueue call, and how a hook with a `timing` passes them on. */
#define EVENTS cl_uint wait_count, const cl_event *waits, cl_event *event
#define TIMED_EVENTS wait_count, waits, timing.event

/* One enqueue call. The hook passes `event` to the driver in place of the application's. */
typedef struct {
    cl_event *event, own_event;
    cl_command_queue queue;
    uint64_t called;
    Tally *tally, *subtally; /* both count the command; the second may be NULL */
    uint64_t bytes;
    bool has_ended; /* the hook itself has waited for it */
} Timing;

void timing_begin(Timing *timing, cl_command_queue queue, cl_event *event);

/* Counts the command, if the driver took it. Returns the status. */
cl_int timing_end(Timing *timing, cl_int status);

/* How many commands have not been seen to end. */
size_t timing_in_flight(void);

/* Whether a download may not have ended, so that host memory may yet change. */
bool timing_is_downloading(void);

/* Together these find the launches that a thread waits for one at a time. A launch that would
 * mislead, such as one that was held up by a snapshot, has no tally. */
void timing_launched(Tally *tally, uint64_t called);
void timing_waited(void);

#endif
