#include "core/timeline.h"

#include <stdlib.h>

static bool is_transfer(Activity activity) {
    return activity == ACTIVITY_UPLOAD || activity == ACTIVITY_DOWNLOAD;
}

bool timeline_wants(const Timeline *timeline, Activity activity, bool sampled) {
    return sampled || timeline->trace || is_transfer(activity);
}

static void add_to_sample(Sample *sample, const Interval *interval, size_t place) {
    const Times *times = &interval->times;
    if (sample->timed_commands++ == 0 || times->start < sample->start)
        sample->start = times->start;
    if (times->finish > sample->finish)
        sample->finish = times->finish;
    if (is_transfer(interval->activity))
        sample->transfer_ns += times->finish - times->start;
    if (place <= SAMPLE_INTERVALS)
        sample->first[place - 1] = *interval;
}

void timeline_add(Timeline *timeline, const Interval *interval, size_t place) {
    const Times *times = &interval->times;
    bool possible =
        !timeline->clock_is_useless && times->start != 0 && times->start <= times->finish;
    if (is_transfer(interval->activity)) {
        bool upload = interval->activity == ACTIVITY_UPLOAD;
        TransferTotal *total = upload ? &timeline->uploads : &timeline->downloads;
        total->count++;
        total->bytes += interval->bytes;
        total->ns += possible ? times->finish - times->start : 0;
    }
    if (!possible) {
        /* Drivers leave hints and empty maps unstamped; only real work must have a time. */
        bool unstamped = times->finish == 0 && interval->activity != ACTIVITY_KERNEL;
        timeline->sample.impossible |= place && !unstamped && !timeline->clock_is_useless;
        return;
    }
    if (place)
        add_to_sample(&timeline->sample, interval, place);
    if (timeline->trace && timeline->trace_count < MAX_TRACE_INTERVALS)
        timeline->trace[timeline->trace_count++] = *interval;
    else if (timeline->trace)
        timeline->trace_dropped++;
}

bool timeline_start_trace(Timeline *timeline, Error *error) {
    if (!timeline->trace)
        timeline->trace = allocate(MAX_TRACE_INTERVALS, sizeof(Interval), error);
    return timeline->trace != NULL;
}

void timeline_free(Timeline *timeline) {
    free(timeline->trace);
    timeline->trace = NULL;
}
