/* The checked run's watch over guard zones and inputs. */
#ifndef HMEM_BIND_WATCH_H
#define HMEM_BIND_WATCH_H

#include <lua.h>

void open_watch(lua_State *L);

#endif
