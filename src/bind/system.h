/* What the command needs from the operating system and Lua's own libraries lack. */
#ifndef HMEM_BIND_SYSTEM_H
#define HMEM_BIND_SYSTEM_H

#include "bind/state.h"

/* Files and terminals. These return nil and a message on failure, as Lua's `io` does. */
void open_system(lua_State *L);

/* Child processes, and a worker's line to its supervisor. */
void open_process(lua_State *L);

/* Running a user's program, for capture and apply. */
void open_application(lua_State *L);

#endif
