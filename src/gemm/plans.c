#include "gemm/plans.h"

#include "core/device.h"
#include "core/memory.h"
#include "core/queue.h"
#include "core/scalar.h"

#include <stdlib.h>
#include <string.h>

/* The places of PRODUCT_PARAMETERS in kernels/gemm/product.h. The matrices come first. */
enum { ARGUMENT_WORKSPACE = MATRICES, ARGUMENT_AT, ARGUMENT_ALPHA = ARGUMENT_AT + MATRICES };
enum { ARGUMENT_BETA = ARGUMENT_ALPHA + 1 };

static void drop_plan(Plans *plans, Plan *plan) {
    for (size_t i = 0; i < plan->launch_count; i++)
        object_release(plan->launches[i].kernel);
    free(plan->launches);
    *plan = plans->plans[--plans->count];
}

static bool drop_workspace(Plans *plans, Error *error) {
    Memory *workspace = plans->workspace;
    plans->workspace = NULL;
    return !workspace || object_close(workspace, error);
}

static bool close_plans(void *self, Error *error) {
    Plans *plans = self;
    while (plans->count > 0)
        drop_plan(plans, &plans->plans[0]);
    return drop_workspace(plans, error);
}

/* Closing has let go of everything. */
static void destroy_plans(void *self) {
    (void)self;
}

static const ObjectClass plans_class = {sizeof(Plans), close_plans, destroy_plans};

Plans *plans_create(Device *device, Error *error) {
    return object_create(&plans_class, device, 0, error);
}

size_t plans_workspace_limit(const Device *device) {
    size_t share = device->facts.global_bytes / 8, largest = device->facts.max_allocation;
    return share < largest ? share : largest;
}

static Plan *look_up(Plans *plans, const Request *wanted) {
    for (Plan *plan = plans->plans; plan < plans->plans + plans->count; plan++) {
        const Request *own = &plan->request;
        if (own->m == wanted->m && own->n == wanted->n && own->k == wanted->k &&
            own->count == wanted->count && own->is_double == wanted->is_double &&
            own->transpose_a == wanted->transpose_a && own->transpose_b == wanted->transpose_b &&
            own->aligned == wanted->aligned)
            return plan;
    }
    return NULL;
}

static bool has_workspace(const Plans *plans, size_t bytes) {
    return plans->workspace && plans->workspace->bytes >= bytes;
}

Plan *plans_find(Plans *plans, const Request *request) {
    Plan *plan = look_up(plans, request);
    if (!plan || !has_workspace(plans, plan->workspace_bytes))
        return NULL;
    plan->last_used = ++plans->uses;
    return plan;
}

/* A driver may find the memory only for the first command that uses it. That command must not be
 * part of a product, which could not be taken back. */
static bool grow_workspace(Plans *plans, size_t bytes, Error *error) {
    Device *device = plans->object.device;
    const cl_uint zero = 0;
    if (!drop_workspace(plans, error))
        return false;
    plans->workspace = memory_create(device, memory_kind_named("buffer"),
                                     bytes > sizeof zero ? bytes : sizeof zero, error);
    if (plans->workspace &&
        CALL(error, clEnqueueFillBuffer, device->queue->handle, plans->workspace->buffer, &zero,
             sizeof zero, 0, sizeof zero, 0, NULL, NULL))
        return true;
    Error ignored;
    drop_workspace(plans, &ignored);
    return false;
}

static Plan *least_used(Plans *plans) {
    Plan *oldest = plans->plans;
    for (Plan *plan = plans->plans; plan < plans->plans + plans->count; plan++)
        oldest = plan->last_used < oldest->last_used ? plan : oldest;
    return oldest;
}

bool plans_add(Plans *plans, const Request *request, const Batch *batch, size_t workspace_bytes,
               Error *error) {
    for (size_t i = 0; i < batch->launch_count; i++)
        if (!launch_validate(&batch->launches[i], error))
            return false;
    if (!has_workspace(plans, workspace_bytes) && !grow_workspace(plans, workspace_bytes, error))
        return false;
    Launch *launches = allocate(batch->launch_count, sizeof(Launch), error);
    if (!launches)
        return false;
    for (size_t i = 0; i < batch->launch_count; i++) {
        launches[i] = batch->launches[i];
        object_retain(launches[i].kernel);
    }
    Plan *replaced = look_up(plans, request);
    if (replaced || plans->count == MAX_PLANS)
        drop_plan(plans, replaced ? replaced : least_used(plans));
    plans->plans[plans->count++] = (Plan){.request = *request,
                                          .launches = launches,
                                          .launch_count = batch->launch_count,
                                          .workspace_bytes = workspace_bytes,
                                          .last_used = ++plans->uses};
    return true;
}

static bool set_values(Plan *plan, const Call *call, Error *error) {
    Values values = {0};
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        values.at[matrix][0] = call->at[matrix].offset;
        values.at[matrix][1] = call->at[matrix].pitch;
        values.at[matrix][2] = call->at[matrix].stride;
    }
    Scalar scalar = plan->request.is_double ? SCALAR_DOUBLE : SCALAR_FLOAT;
    scalar_store_reals(scalar, values.alpha, &call->alpha, 1);
    scalar_store_reals(scalar, values.beta, &call->beta, 1);
    if (plan->has_values && memcmp(&values, &plan->values, sizeof values) == 0)
        return true;
    bool ok = true;
    for (size_t i = 0; i < plan->launch_count; i++) {
        Kernel *kernel = plan->launches[i].kernel;
        for (size_t matrix = 0; matrix < MATRICES; matrix++)
            ok = ok && kernel_set_value(kernel, ARGUMENT_AT + matrix, values.at[matrix],
                                        sizeof values.at[matrix], error);
        ok = ok &&
             kernel_set_value(kernel, ARGUMENT_ALPHA, values.alpha, scalars[scalar].size, error) &&
             kernel_set_value(kernel, ARGUMENT_BETA, values.beta, scalars[scalar].size, error);
    }
    plan->values = values;
    plan->has_values = ok;
    return ok;
}

bool plans_submit(Plans *plans, Plan *plan, const Call *call, Memory *const memories[MATRICES],
                  Error *error) {
    bool ok = set_values(plan, call, error);
    for (size_t i = 0; i < plan->launch_count; i++) {
        Kernel *kernel = plan->launches[i].kernel;
        for (size_t matrix = 0; matrix < MATRICES; matrix++)
            ok = ok &&
                 kernel_set_memory(kernel, matrix, memories[matrix],
                                   matrix == MATRIX_C ? ACCESS_READ_WRITE : ACCESS_READ, error);
        ok = ok && kernel_set_memory(kernel, ARGUMENT_WORKSPACE, plans->workspace,
                                     ACCESS_READ_WRITE, error);
    }
    const Batch batch = {.launches = plan->launches,
                         .launch_count = plan->launch_count,
                         .count = plan->launch_count};
    const Order order = {.queue = plans->object.device->queue};
    return ok && launch_submit_batch(&batch, &order, NULL, error);
}

bool plans_enqueue(Plans *plans, Plan *plan, const Call *call, const cl_mem buffers[MATRICES],
                   cl_event *event, Error *error) {
    bool ok = set_values(plan, call, error);
    for (size_t i = 0; i < plan->launch_count; i++) {
        const Launch *launch = &plan->launches[i];
        cl_kernel kernel = launch->kernel->handle;
        /* Even a handle that looks the same is set again: it may be a new buffer's. */
        for (cl_uint place = 0; place <= ARGUMENT_WORKSPACE; place++)
            ok = ok && CALL(error, clSetKernelArg, kernel, place, sizeof(cl_mem),
                            place < MATRICES ? &buffers[place] : &plans->workspace->buffer);
        ok = ok &&
             CALL(error, clEnqueueNDRangeKernel, plans->object.device->queue->handle, kernel,
                  launch->dimensions, NULL, launch->global, launch->group[0] ? launch->group : NULL,
                  0, NULL, i + 1 == plan->launch_count ? event : NULL);
    }
    return ok;
}
