#ifndef HMEM_BIND_LAUNCH_H
#define HMEM_BIND_LAUNCH_H

#include "bind/state.h"
#include "core/launch.h"

/* A list of launches, { { kernel =, global =, ... }, ... }, is read in two steps, so that the
 * caller can create its own userdata in between. The first step pushes room for the launches, and
 * then the list's first kernel, which the second step takes as `leader`. */
Batch push_launch_list(lua_State *L, int list);
Device *read_launch_list(lua_State *L, int list, int leader, Batch *batch);

void open_launch(lua_State *L);

#endif
