/* The loops over elements that lua/hmem/device/host_loops.lua makes public. */
#ifndef HMEM_SCENARIOS_BIND_H
#define HMEM_SCENARIOS_BIND_H

#include "bind/state.h"

void open_scenario_helpers(lua_State *L);

#endif
