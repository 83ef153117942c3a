#ifndef HMEM_BIND_LAUNCH_H
#define HMEM_BIND_LAUNCH_H

#include "bind/state.h"
#include "core/launch.h"

/* A list of launches, { { kernel =, global =, ... }, ... }, is read in two steps, between which the
 * caller creates its userdata. The first pushes room for the launches and, on top, the list's first
 * kernel: the `leader`. */
Batch push_launch_list(lua_State *L, int list);
Device *read_launch_list(lua_State *L, int list, int leader, Batch *batch);

void open_launch(lua_State *L);

#endif
