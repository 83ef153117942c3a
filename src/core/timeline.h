/* What completed commands leave behind: transfer totals, the sample in hand, and a trace. */
#ifndef HMEM_CORE_TIMELINE_H
#define HMEM_CORE_TIMELINE_H

#include "core/error.h"

#include <stdint.h>

typedef enum { ACTIVITY_KERNEL, ACTIVITY_UPLOAD, ACTIVITY_DOWNLOAD, ACTIVITY_OTHER } Activity;

/* Nanoseconds by the device's clock. */
typedef struct {
    cl_ulong queued, submit, start, finish;
} Times;

typedef struct {
    char name[48];
    Activity activity;
    unsigned queue;
    size_t bytes;
    uint64_t host_queued; /* ties the device's clock to the host's; set only in a trace */
    Times times;
} Interval;

enum { SAMPLE_INTERVALS = 8, MAX_TRACE_INTERVALS = 1 << 18 };

/* A summary of the commands between the start and the end of a sample. Its size does not depend
 * on their number. */
typedef struct {
    bool open;
    uint64_t opened_at; /* by the host's clock */
    bool impossible;    /* some command's timestamps cannot be true */
    bool unprofiled;    /* some command went to a queue that keeps no times */
    bool batched;       /* some command stands for a loop of launches */
    size_t commands, timed_commands;
    uint64_t start, finish, transfer_ns;
    Interval first[SAMPLE_INTERVALS];
} Sample;

typedef struct {
    uint64_t count, bytes, ns;
} TransferTotal;

typedef struct {
    TransferTotal uploads, downloads;
    Sample sample;
    bool clock_is_useless; /* the device's timestamps do not follow the wall clock */
    Interval *trace;       /* NULL unless tracing */
    size_t trace_count, trace_dropped;
} Timeline;

/* Whether the timestamps of such a command are worth the cost of asking for them. */
bool timeline_wants(const Timeline *timeline, Activity activity, bool sampled);

/* `place` is the command's number within the open sample, from 1, or 0 if it is outside. */
void timeline_add(Timeline *timeline, const Interval *interval, size_t place);

bool timeline_start_trace(Timeline *timeline, Error *error);
void timeline_free(Timeline *timeline);

#endif
