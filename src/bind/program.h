#ifndef HMEM_BIND_PROGRAM_H
#define HMEM_BIND_PROGRAM_H

#include "bind/handle.h"

extern const Class program_class;

/* The names of the address spaces, indexed by AddressSpace and ended by NULL. */
extern const char *const space_names[];

void open_program(lua_State *L);

#endif
