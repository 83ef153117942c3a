/* A GPU's clock and energy counter. */
#ifndef HMEM_BIND_SENSORS_H
#define HMEM_BIND_SENSORS_H

#include <lua.h>

void open_sensors(lua_State *L);

#endif
