/* One launch in the spool: each region before it, and after it those that changed.
 *
 * A function that fails returns a word for the obstacle, which lua/hmem/capture/replays.lua
 * turns into a sentence. */
#ifndef HMEM_CAPTURE_SNAPSHOT_H
#define HMEM_CAPTURE_SNAPSHOT_H

#include "capture/contents.h"
#include "capture/launch.h"

typedef struct {
    uint64_t id; /* names its files; 0 for no snapshot */
    Region *regions;
    size_t region_count;
    uint64_t bytes;  /* its share of the limit */
    uint64_t needed; /* what it asked for, when that was too much */
    uint64_t time;   /* the launch's, on the device */
    uint64_t effort; /* the same, without what other processes took of a CPU meanwhile */
    uint64_t processor_time_before;
    bool changed; /* the launch changed some memory */
} Snapshot;

/* The three steps: before the launch is made, once it is made, and once it has ended. */
const char *snapshot_before(Snapshot *snapshot, const Launch *launch);
const char *snapshot_wait(Snapshot *snapshot, const Launch *launch, cl_event event);
const char *snapshot_after(Snapshot *snapshot, const Launch *launch);

/* Makes it the snapshot of that size in the journal. The launch has that number, from 1. */
void snapshot_describe(const Snapshot *snapshot, const Launch *launch, const Tally *size,
                       uint64_t number);

/* Removes its files, and leaves it empty. */
void snapshot_discard(Snapshot *snapshot);

#endif
