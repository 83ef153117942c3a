/* Launches recorded once in a cl_khr_command_buffer, and replayed as one command. */
#ifndef HMEM_CORE_COMMAND_BUFFER_H
#define HMEM_CORE_COMMAND_BUFFER_H

#include "core/launch.h"

typedef struct CommandBuffer CommandBuffer;

/* Records `count` launches, going round the list, each after the one before. The kernels must keep
 * their arguments from then on: some runtimes read them only at a replay. */
CommandBuffer *command_buffer_create(Launch *launches, size_t launch_count, size_t count,
                                     Error *error);

/* It first waits for the previous replay, as not every runtime lets two be pending. */
bool command_buffer_replay(CommandBuffer *buffer, Event **event, Error *error);

#endif
