#ifndef HMEM_GEMM_BIND_H
#define HMEM_GEMM_BIND_H

#include <lua.h>

void open_product(lua_State *L);

#endif
