/* How a process that is checking changes talks to the hmem that started it, whose side is
 * lua/hmem/apply/referee.lua. hmem judges results whose bits differ, by the rule of a replay. It
 * also learns which change was running if the process dies. One thread at a time may call these. */
#ifndef HMEM_CAPTURE_REFEREE_H
#define HMEM_CAPTURE_REFEREE_H

#include "capture/copies.h"
#include "capture/plan.h"

typedef enum {
    IDLE,
    RUNNING,
    /* The questions. */
    BITS_DIFFER, /* the regions are in the spool, as "check-REGION.MOMENT" */
    OVERRAN,
    FAULTED,
    /* The answers. */
    PASSED,
    UNDECIDED,
    REJECTED
} CheckState;

/* Says which change is about to run on which launch. False if the spool has no room. */
bool referee_begin(const Change *change, const Copier *copier);

/* Ends the process after so many nanoseconds, unless it is called again with 0. OpenCL has no other
 * way to stop a kernel. */
void referee_set_deadline(uint64_t nanoseconds);

/* Waits for the answer. `detail` is the region that was overrun, from 1, or the driver's error. */
CheckState referee_ask(CheckState question, int64_t detail);

void referee_end(void);

#endif
