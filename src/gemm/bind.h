/* What lua/hmem/gemm and the embedding API use of this folder. */
#ifndef HMEM_GEMM_BIND_H
#define HMEM_GEMM_BIND_H

#include <lua.h>

void open_product(lua_State *L);

/* prepare_request(plans, a Request, a cl_command_queue), the last two as light userdata. Afterwards
 * plans_find finds the request's plan, and lanes_find a lane for it. */
int prepare_request(lua_State *L);

#endif
