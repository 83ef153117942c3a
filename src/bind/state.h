/* What hmem keeps in a Lua state, and how it raises errors there. */
#ifndef HMEM_BIND_STATE_H
#define HMEM_BIND_STATE_H

#include "core/object.h"

#include <lauxlib.h>
#include <lua.h>

typedef struct {
    Runtime runtime;
    bool in_scope; /* new handles are listed for the runner to close */
    lua_Integer handles_made;
    size_t collect_above; /* device bytes past which dropped arrays are worth a collection */
} State;

/* Creates it on first use. */
State *state_of(lua_State *L);

/* Raises a message that starts with the nearest line of the user's script. */
__attribute__((format(printf, 3, 4))) _Noreturn void raise_error(lua_State *L, ErrorKind kind,
                                                                 const char *format, ...);

#define raise_misuse(L, ...) raise_error(L, ERROR_MISUSE, __VA_ARGS__)

_Noreturn void raise_core_error(lua_State *L, const Error *error);

/* For `require_ok(L, core_call(&error), &error)`. */
static inline void require_ok(lua_State *L, bool ok, const Error *error) {
    if (!ok)
        raise_core_error(L, error);
}

/* "the string \"x\"", "2.5" or "an array", for messages. Leaves it on the stack. */
const char *describe_value(lua_State *L, int index);

/* Each open_* adds its functions to the module table on top of the stack. */
void open_state(lua_State *L);

#endif
