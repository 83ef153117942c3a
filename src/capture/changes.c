#include "capture/changes.h"

#include "capture/journal.h"
#include "capture/plan.h"
#include "capture/settings.h"
#include "capture/spool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define SPIRV_MAGIC "\x03\x02\x23\x07"

/* Guards every program's substitutes and every kernel's stand-ins. It is held during a build. */
static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;

/* A program of its own would have its own copy of these, apart from that of the kernel's siblings.
 */
static bool has_global_variables(cl_program program, cl_device_id device) {
    size_t bytes = 0;
    REAL(clGetProgramBuildInfo)
    (program, device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, sizeof bytes, &bytes, NULL);
    return bytes > 0;
}

static cl_program build(const Change *change, const Queue *queue) {
    uint64_t started = now();
    size_t size = 0;
    char *code = read_file(change->code, &size);
    cl_program program = NULL;
    if (code && strncmp(code, SPIRV_MAGIC, strlen(SPIRV_MAGIC)) == 0)
        program = REAL(clCreateProgramWithIL)(queue->context, code, size, NULL);
    else if (code)
        program =
            REAL(clCreateProgramWithSource)(queue->context, 1, &(const char *){code}, &size, NULL);
    free(code);
    if (program && (REAL(clBuildProgram)(program, 1, &queue->device_id, change->options, NULL,
                                         NULL) != CL_SUCCESS ||
                    has_global_variables(program, queue->device_id))) {
        REAL(clReleaseProgram)(program);
        program = NULL;
    }
    journal_span("build", started, "hmem");
    return program;
}

static const Substitute *substitute_for(const Change *change, const Launch *launch) {
    Program *program = launch->kernel->program;
    Substitute *each = program->substitutes;
    while (each && (each->change != change || each->device != launch->queue->device_id))
        each = each->next;
    if (!each && (each = malloc(sizeof *each))) {
        *each = (Substitute){program->substitutes, change, launch->queue->device_id,
                             build(change, launch->queue)};
        program->substitutes = each;
    }
    return each && each->program ? each : NULL;
}

static cl_kernel stand_in_for(const Substitute *substitute, Kernel *kernel) {
    for (const StandIn *each = kernel->stand_ins; each; each = each->next)
        if (each->substitute == substitute)
            return each->kernel;
    StandIn *made = malloc(sizeof *made);
    cl_kernel object = made ? REAL(clCreateKernel)(substitute->program, kernel->name, NULL) : NULL;
    if (!object) {
        free(made);
        return NULL;
    }
    *made = (StandIn){kernel->stand_ins, substitute, object};
    kernel->stand_ins = made;
    return object;
}

static cl_kernel kernel_for(const Change *change, const Launch *launch) {
    if (!*change->code)
        return launch->kernel->handle.object;
    pthread_mutex_lock(&building);
    const Substitute *substitute = substitute_for(change, launch);
    cl_kernel kernel = substitute ? stand_in_for(substitute, launch->kernel) : NULL;
    pthread_mutex_unlock(&building);
    return kernel;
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
