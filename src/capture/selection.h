/* Chooses the launch that each kernel keeps. The choice must be made before the launch runs, and
 * with no knowledge of those to come, so a better one replaces the one in hand. docs/capture.md has
 * the rules. Each of them can apply only a few times, or a number that grows as a logarithm. */
#ifndef HMEM_CAPTURE_SELECTION_H
#define HMEM_CAPTURE_SELECTION_H

#include "capture/snapshot.h"

typedef enum {
    NO_SNAPSHOT,
    REPLACEMENT, /* this launch is the better one */
    TRIAL        /* it may turn out to be */
} Motive;

/* One launch's way through the three steps below. */
typedef struct {
    Motive motive;
    Tally *size_class; /* counts the site's launches of about this many work-items; may be NULL */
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
