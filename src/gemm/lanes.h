/* A lane is a queue on which products run, with the workspace that they share. Each queue has its
 * own, because a queue that waited for another's workspace might wait for ever. */
#ifndef HMEM_GEMM_LANES_H
#define HMEM_GEMM_LANES_H

#include "core/launch.h"

/* Past this many, the lane that was used longest ago is dropped. */
enum { MAX_LANES = 16 };

typedef struct {
    cl_command_queue queue; /* retained, so that no new queue can have its handle */
    bool out_of_order;
    cl_event latest; /* on such a queue, the command that the lane's next one waits for */
    Memory *workspace;
    uint64_t last_used;
} Lane;

typedef struct {
    Lane at[MAX_LANES];
    uint64_t uses;
} Lanes;

/* NULL unless the queue has a lane with that much workspace. */
Lane *lanes_find(Lanes *lanes, cl_command_queue queue, size_t workspace_bytes);

/* Gives the queue such a lane. It fails with ERROR_MEMORY if the device has no room. */
bool lanes_reserve(Lanes *lanes, Device *device, cl_command_queue queue, size_t workspace_bytes,
                   Error *error);

/* Waits for every lane's commands. */
void lanes_wait(const Lanes *lanes);

bool lanes_close(Lanes *lanes, Error *error);

/* These enqueue a command behind the lane's earlier ones. `event` may be NULL. */
bool lane_launch(Lane *lane, const Launch *launch, cl_event *event, Error *error);
bool lane_clear(Lane *lane, cl_mem buffer, size_t bytes, Error *error);

#endif
