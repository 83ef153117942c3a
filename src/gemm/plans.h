/* The launches that Lua has planned for a device's products, and replaying them on any queue. */
#ifndef HMEM_GEMM_PLANS_H
#define HMEM_GEMM_PLANS_H

#include "core/launch.h"
#include "gemm/call.h"
#include "gemm/lanes.h"

/* Past this many, the plan that was used longest ago is dropped. */
enum { MAX_PLANS = 256 };

/* The kernels' arguments that are neither memory nor part of a plan. */
typedef struct {
    cl_ulong places[8];
    unsigned char scales[2 * sizeof(double)];
} Values;

typedef struct {
    Request request;
    Launch *launches;
    size_t launch_count, workspace_bytes;
    uint64_t last_used;
    bool has_values;
    Values values; /* those that its kernels hold */
} Plan;

typedef struct {
    Object object;
    Lanes lanes;
    uint64_t uses;
    size_t count;
    Plan plans[MAX_PLANS];
} Plans;

Plans *plans_create(Device *device, Error *error);

/* The most workspace that a plan may ask for. */
size_t plans_workspace_limit(const Device *device);

/* NULL if there is none. */
Plan *plans_find(Plans *plans, const Request *request);

/* Keeps the launches' kernels, in place of any plan that the request has. */
Plan *plans_add(Plans *plans, const Request *request, const Batch *batch, size_t workspace_bytes,
                Error *error);

/* Replays a plan on arrays, as one command that holds them and that a sample times. The lane is
 * that of the device's default queue. */
bool plan_submit(Plan *plan, const Lane *lane, const Call *call, Memory *const memories[MATRICES],
                 Error *error);

/* Replays a plan on an application's buffers. It keeps no record of them, and never waits. */
bool plan_enqueue(Plan *plan, Lane *lane, const Call *call, const cl_mem buffers[MATRICES],
                  cl_event *event, Error *error);

/* Replays a plan on a row of zeros that stands for every row of every matrix. Some drivers finish
 * compiling a kernel only when it is first launched. */
bool plan_rehearse(Plan *plan, Lane *lane, cl_event *event, Error *error);

#endif
