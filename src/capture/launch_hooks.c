/* The calls that launch a kernel. `hmem capture` times a launch and may take its snapshot, and
 * `hmem apply` may change it. */
#include "capture/changes.h"
#include "capture/quiet.h"
#include "capture/selection.h"
#include "capture/settings.h"
#include "capture/timing.h"

#include <string.h>

static cl_int launch_timed(const Launch *launch, cl_event *event) {
    Tally *tally = launch->site->tally;
    Attempt attempt;
    quiet_enter(selection_begin(&attempt, launch));
    selection_before(&attempt, launch);
    Timing timing;
    timing_begin(&timing, launch->queue->handle.object, event);
    timing.tally = tally;
    timing.subtally = attempt.size_class;
    cl_int status = changes_launch(launch, timing.event);
    selection_after(&attempt, launch, status == CL_SUCCESS ? *timing.event : NULL);
    quiet_leave();
    timing.has_ended = attempt.motive != NO_SNAPSHOT;
    /* A driver may compile a kernel at its first launch. */
    if (status == CL_SUCCESS)
        timing_launched(attempt.motive == NO_SNAPSHOT && tally->count ? tally : NULL,
                        timing.called);
    return timing_end(&timing, status);
}

static const char *as_written(const char *name) {
    return strncmp(name, POCL_PREFIX, strlen(POCL_PREFIX)) == 0 ? name + strlen(POCL_PREFIX) : name;
}

/* Fills in the launch, and says whether it is one that the library can follow. */
static bool recognise(Launch *launch, cl_command_queue queue, cl_kernel object) {
    Kernel *kernel = launch->kernel = handle_find(object, KERNEL);
    launch->queue = handle_find(queue, QUEUE);
    if (!settings()->active || !kernel || !launch->queue || !launch->queue->device ||
        !launch->global || launch->dimensions < 1 || launch->dimensions > 3)
        return false;
    if (!kernel->site)
        kernel->site =
            site_for(kernel->program ? kernel->program->identity : 0, as_written(kernel->name));
    launch->site = kernel->site;
    return launch->site;
}

static cl_int follow(const Launch *launch, cl_event *event) {
    if (settings()->timing)
        return launch_timed(launch, event);
    quiet_enter(changes_are_checked_on(launch));
    cl_int status = changes_launch(launch, event);
    if (status == CL_SUCCESS)
        launch->site->tally->count++;
    quiet_leave();
    return status;
}

HOOK cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                   const size_t *offset, const size_t *global, const size_t *group,
                                   EVENTS) {
    Launch launch = {.dimensions = dimensions,
                     .offset = offset,
                     .global = global,
                     .group = group,
                     .wait_count = wait_count,
                     .waits = waits};
    if (recognise(&launch, queue, kernel))
        return follow(&launch, event);
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, group,
                                        wait_count, waits, event);
}

HOOK cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, EVENTS) {
    static const size_t one = 1;
    Launch launch = {.dimensions = 1,
                     .global = &one,
                     .group = &one,
                     .wait_count = wait_count,
                     .waits = waits,
                     .is_task = true};
    if (recognise(&launch, queue, kernel))
        return follow(&launch, event);
    return REAL(clEnqueueTask)(queue, kernel, wait_count, waits, event);
}
