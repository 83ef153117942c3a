/* Comparing and surveying whole arrays, for `matches` and for the check of a kernel's result. */
#ifndef HMEM_BIND_COMPARE_H
#define HMEM_BIND_COMPARE_H

#include <lua.h>

void open_compare(lua_State *L);

#endif
