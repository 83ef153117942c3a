/* Converting between Lua values and the bytes of an OpenCL C type, exactly or not at all. */
#ifndef HMEM_BIND_VALUE_H
#define HMEM_BIND_VALUE_H

#include "bind/state.h"
#include "core/type.h"

/* The shared array that holds a value. Lua sees a pointer as the number of an element there. */
typedef struct {
    uintptr_t base; /* 0 if the array is not at one address on the host and the device */
    size_t element_size, count;
} Home;

/* Where a value is going, for messages: `element 3`, then `.position`, then `[2]`. */
typedef struct Site {
    const struct Site *outer;
    const char *name; /* NULL for an item of a vector or a list */
    size_t number;    /* from 1; 0 for none */
} Site;

/* Lua may collect garbage during the call, and `data` must outlive that. Its padding is left as
 * it is. */
void value_store(lua_State *L, int index, const Type *type, void *data, const Home *home,
                 const Site *site);
void value_push(lua_State *L, const Type *type, const void *data, const Home *home);

/* Pushes zeroed bytes that the collector frees. */
void *push_bytes(lua_State *L, size_t size);

#endif
