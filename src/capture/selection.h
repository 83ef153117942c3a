/* Chooses the launches of a kernel to keep, at most one of each size. The choice must be made
 * before a launch runs, with no knowledge of those to come, and a snapshot of much memory takes
 * long. So each rule applies only a few times, or only each time that some figure of the kernel has
 * grown by a large factor. docs/capture.md has the rules. */
#ifndef HMEM_CAPTURE_SELECTION_H
#define HMEM_CAPTURE_SELECTION_H

#include "capture/snapshot.h"

typedef enum {
    NO_SNAPSHOT,
    REPLACEMENT, /* this launch is to stand for its size */
    TRIAL        /* it may turn out to be better than the one that does */
} Motive;

/* One launch's way through the three steps below. */
typedef struct {
    Motive motive;
    Tally *size_class; /* counts the site's launches of this size; may be NULL */
    uint64_t number, items, bytes;
    Snapshot snapshot;
    const char *obstacle;
} Attempt;

/* Whether to take a snapshot. If so, no other launch may be made until the last step is done. */
bool selection_begin(Attempt *attempt, const Launch *launch);
void selection_before(Attempt *attempt, const Launch *launch);

/* `event` is NULL if the driver refused the launch. */
void selection_after(Attempt *attempt, const Launch *launch, cl_event event);

#endif
