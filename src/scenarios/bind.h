/* The per-element host work of scenarios/lib. */
#ifndef HMEM_SCENARIOS_BIND_H
#define HMEM_SCENARIOS_BIND_H

#include "bind/state.h"

void open_scenario_helpers(lua_State *L);

#endif
