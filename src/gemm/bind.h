/* What lua/hmem/gemm and the embedding API use of this folder. */
#ifndef HMEM_GEMM_BIND_H
#define HMEM_GEMM_BIND_H

#include <lua.h>

void open_product(lua_State *L);

/* plan_request(plans, a Request as light userdata): afterwards, plans_find finds it. */
int plan_request(lua_State *L);

#endif
