#include "gemm/plans.h"

#include "core/device.h"
#include "core/memory.h"
#include "core/queue.h"
#include "core/scalar.h"

#include <stdlib.h>
#include <string.h>

/* The places of PRODUCT_PARAMETERS in kernels/gemm/product.h. The matrices come first. */
enum { ARGUMENT_WORKSPACE = MATRICES, ARGUMENT_PLACES, ARGUMENT_SCALES };

static void drop_plan(Plans *plans, Plan *plan) {
    for (size_t i = 0; i < plan->launch_count; i++)
        object_release(plan->launches[i].kernel);
    free(plan->launches);
    *plan = plans->plans[--plans->count];
}

static bool close_plans(void *self, Error *error) {
    Plans *plans = self;
    while (plans->count > 0)
        drop_plan(plans, &plans->plans[0]);
    return lanes_close(&plans->lanes, error);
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

static bool is_same(const Request *a, const Request *b) {
    return a->m == b->m && a->n == b->n && a->k == b->k && a->count == b->count &&
           a->is_double == b->is_double && a->transpose_a == b->transpose_a &&
           a->transpose_b == b->transpose_b && a->aligned == b->aligned &&
           a->write_only == b->write_only;
}

Plan *plans_find(Plans *plans, const Request *request) {
    for (Plan *plan = plans->plans; plan < plans->plans + plans->count; plan++) {
        if (is_same(&plan->request, request)) {
            plan->last_used = ++plans->uses;
            return plan;
        }
    }
    return NULL;
}

static Plan *least_used(Plans *plans) {
    Plan *oldest = plans->plans;
    for (Plan *plan = plans->plans; plan < plans->plans + plans->count; plan++)
        oldest = plan->last_used < oldest->last_used ? plan : oldest;
    return oldest;
}

Plan *plans_add(Plans *plans, const Request *request, const Batch *batch, size_t workspace_bytes,
                Error *error) {
    for (size_t i = 0; i < batch->launch_count; i++)
        if (!launch_validate(&batch->launches[i], error))
            return NULL;
    Launch *launches = allocate(batch->launch_count, sizeof(Launch), error);
    if (!launches)
        return NULL;
    for (size_t i = 0; i < batch->launch_count; i++) {
        launches[i] = batch->launches[i];
        object_retain(launches[i].kernel);
    }
    Plan *replaced = plans_find(plans, request);
    if (replaced || plans->count == MAX_PLANS)
        drop_plan(plans, replaced ? replaced : least_used(plans));
    Plan *plan = &plans->plans[plans->count++];
    *plan = (Plan){.request = *request,
                   .launches = launches,
                   .launch_count = batch->launch_count,
                   .workspace_bytes = workspace_bytes,
                   .last_used = ++plans->uses};
    return plan;
}

static bool set_values(Plan *plan, const Call *call, Error *error) {
    const Placement *c = &call->at[MATRIX_C], *a = &call->at[MATRIX_A], *b = &call->at[MATRIX_B];
    Values values = {.places = {c->offset, a->offset, b->offset, c->stride, a->stride, b->stride,
                                c->pitch | (cl_ulong)a->pitch << 32, b->pitch}};
    Scalar scalar = plan->request.is_double ? SCALAR_DOUBLE : SCALAR_FLOAT;
    scalar_store_reals(scalar, values.scales, (const double[]){call->alpha, call->beta}, 2);
    if (plan->has_values && memcmp(&values, &plan->values, sizeof values) == 0)
        return true;
    bool ok = true;
    for (size_t i = 0; i < plan->launch_count; i++) {
        Kernel *kernel = plan->launches[i].kernel;
        ok =
            ok &&
            kernel_set_value(kernel, ARGUMENT_PLACES, values.places, sizeof values.places, error) &&
            kernel_set_value(kernel, ARGUMENT_SCALES, values.scales, 2 * scalars[scalar].size,
                             error);
    }
    plan->values = values;
    plan->has_values = ok;
    return ok;
}

bool plan_submit(Plan *plan, const Lane *lane, const Call *call, Memory *const memories[MATRICES],
                 Error *error) {
    bool ok = set_values(plan, call, error);
    for (size_t i = 0; i < plan->launch_count; i++) {
        Kernel *kernel = plan->launches[i].kernel;
        for (size_t matrix = 0; matrix < MATRICES; matrix++)
            ok = ok &&
                 kernel_set_memory(kernel, matrix, memories[matrix],
                                   matrix == MATRIX_C ? ACCESS_READ_WRITE : ACCESS_READ, error);
        ok = ok && kernel_set_memory(kernel, ARGUMENT_WORKSPACE, lane->workspace, ACCESS_READ_WRITE,
                                     error);
    }
    const Batch batch = {.launches = plan->launches,
                         .launch_count = plan->launch_count,
                         .count = plan->launch_count};
    const Order order = {.queue = lane->workspace->object.device->queue};
    return ok && launch_submit_batch(&batch, &order, NULL, error);
}

bool plan_enqueue(Plan *plan, Lane *lane, const Call *call, const cl_mem buffers[MATRICES],
                  cl_event *event, Error *error) {
    /* A driver spends time on each buffer of a launch, so a workspace that is not used is left out.
     */
    const cl_mem all[] = {buffers[MATRIX_C], buffers[MATRIX_A], buffers[MATRIX_B],
                          plan->workspace_bytes ? lane->workspace->buffer : NULL};
    bool ok = set_values(plan, call, error);
    for (size_t i = 0; i < plan->launch_count; i++) {
        const Launch *launch = &plan->launches[i];
        /* Set each buffer again even if its handle is unchanged, because a new buffer may have the
         * address of an old one. */
        for (cl_uint place = 0; place <= ARGUMENT_WORKSPACE; place++)
            ok = ok && CALL(error, clSetKernelArg, launch->kernel->handle, place, sizeof(cl_mem),
                            &all[place]);
        ok = ok && lane_launch(lane, launch, i + 1 == plan->launch_count ? event : NULL, error);
    }
    return ok;
}

bool plan_rehearse(Plan *plan, Lane *lane, cl_event *event, Error *error) {
    const Call call = {.request = plan->request, .alpha = 1};
    size_t longest = 0;
    for (int matrix = 0; matrix < MATRICES; matrix++)
        if (call_columns(&call, matrix) > longest)
            longest = call_columns(&call, matrix);
    Memory *zeros = memory_create(lane->workspace->object.device, memory_kind_named("buffer"),
                                  longest * call_element_size(&call), error);
    if (!zeros)
        return false;
    const cl_mem buffers[MATRICES] = {zeros->buffer, zeros->buffer, zeros->buffer};
    bool ok = lane_clear(lane, zeros->buffer, zeros->bytes, error) &&
              plan_enqueue(plan, lane, &call, buffers, event, error);
    return object_close(zeros, error) && ok;
}
