#ifndef HMEM_BIND_COMMAND_BUFFER_H
#define HMEM_BIND_COMMAND_BUFFER_H

#include "bind/state.h"

void open_command_buffer(lua_State *L);

#endif
