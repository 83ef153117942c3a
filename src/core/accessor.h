/* An accessor's data lives on the device, in a host copy, or both, and moves only when the other
 * side needs it. command.c orders its commands, and uploads it before a command needs it. */
#ifndef HMEM_CORE_ACCESSOR_H
#define HMEM_CORE_ACCESSOR_H

#include "core/memory.h"

/* An accessor whose host copy is `host`. Closing it writes the data back there. */
Memory *accessor_wrap(Memory *host, Error *error);

/* Makes the host copy current and safe for `access`, and returns the memory's place in it. */
char *accessor_acquire_host(Memory *memory, Access access, Error *error);

/* Whether the host can read, or write, with no transfer. */
bool accessor_prefers_host(const Memory *memory, Access access);

#endif
