#include "capture/changes.h"

#include "capture/journal.h"
#include "capture/plan.h"
#include "capture/settings.h"
#include "capture/spool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static cl_kernel kernel_for(const Change *change, const Launch *launch) {
    if (!*change->code)
        return launch->kernel->handle.object;
    const Substitute *substitute =
        substitute_for(&launch->kernel->program->substitutes, &change->build,
                       launch->queue->context, launch->queue->device_id, launch->kernel->count);
    size_t variables = 0;
    REAL(clGetProgramBuildInfo)
    (launch->kernel->program->handle.object, launch->queue->device_id,
     CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, sizeof variables, &variables, NULL);
    return substitute && variables == 0 ? substitute->kernel : NULL;
}

static cl_int kernel_copy_arguments(const Kernel *kernel, cl_kernel target) {
    cl_int status = kernel_copy_exec_info(kernel, target);
    for (cl_uint i = 0; status == CL_SUCCESS && i < kernel->count; i++)
        status = argument_set(&kernel->arguments[i], target, i);
    return status;
}

static const size_t *read_sizes(const char *text, size_t sizes[3], const size_t *original) {
    if (!*text || strcmp(text, "auto") == 0)
        return *text ? NULL : original;
    for (int i = 0; i < 3; i++) {
        char *end = NULL;
        sizes[i] = *text ? strtoull(text, &end, 10) : 1;
        text = end ? end + (*end == 'x') : text;
    }
    return sizes;
}

static cl_int set_scratch(cl_kernel kernel, const char *text) {
    cl_int status = CL_SUCCESS;
    for (char *end = NULL; status == CL_SUCCESS && strchr(text, ':'); text = end) {
        cl_uint place = (cl_uint)strtoul(text, &end, 10);
        status = REAL(clSetKernelArg)(kernel, place - 1, strtoull(end + 1, &end, 10), NULL);
    }
    return status;
}

static cl_int launch_changed(const Change *change, const Launch *launch, cl_event *event) {
    cl_kernel kernel = kernel_for(change, launch);
    if (!kernel)
        return CL_BUILD_PROGRAM_FAILURE;
    size_t global[3], group[3];
    Launch changed = *launch;
    changed.is_task = false;
    changed.global = read_sizes(change->global, global, launch->global);
    changed.group = read_sizes(change->group, group, launch->group);
    bool borrowed = kernel == launch->kernel->handle.object;
    cl_int status = borrowed ? CL_SUCCESS : kernel_copy_arguments(launch->kernel, kernel);
    status = status == CL_SUCCESS ? set_scratch(kernel, change->scratch) : status;
    status = status == CL_SUCCESS ? launch_enqueue(&changed, kernel, event) : status;
    if (borrowed && *change->scratch)
        kernel_copy_arguments(launch->kernel, kernel);
    return status;
}

static void describe_failure(Change *change, cl_int status) {
    if (atomic_exchange(&change->failed_before, true))
        return;
    Record record;
    record_begin(&record, "failure");
    record_number(&record, "tally", change->tally->id);
    record_number(&record, "error", (uint64_t) - (int64_t)status);
    record_end(&record);
}

cl_int changes_launch(const Launch *launch, cl_event *event) {
    Change *change = plan_find(launch);
    cl_int refusal = change ? launch_changed(change, launch, event) : CL_SUCCESS;
    bool replaced = change && refusal == CL_SUCCESS;
    cl_int status =
        replaced ? CL_SUCCESS : launch_enqueue(launch, launch->kernel->handle.object, event);
    if (status != CL_SUCCESS)
        return status;
    launch->site->tally->count++;
    if (replaced)
        change->tally->count++;
    else if (change)
        describe_failure(change, refusal);
    return status;
}
