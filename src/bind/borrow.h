/* Devices and arrays over an embedding application's own OpenCL objects. */
#ifndef HMEM_BIND_BORROW_H
#define HMEM_BIND_BORROW_H

#include "bind/handle.h"

/* Pushes a table of functions. They take raw pointers on trust, so they are not part of hmem.core:
 * only lua/hmem/embed.lua is given them. */
void push_borrow_functions(lua_State *L);

#endif
