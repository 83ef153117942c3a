/* Userdata that own a core object.
 *
 * A handle is created closed, then given its object, and only then may an error be raised, so no
 * longjmp can leak. Any Lua allocation may run a finalizer that closes an object, so a function
 * creates its userdata first and fetches the objects that it works on last. */
#ifndef HMEM_BIND_HANDLE_H
#define HMEM_BIND_HANDLE_H

#include "bind/state.h"

/* The start of every such userdata. */
typedef struct {
    void *object; /* NULL once closed */
} Handle;

/* A handle's user values. */
enum { HANDLE_DEVICE = 1, HANDLE_EXTRA = 2 };

typedef struct {
    const char *name;
    size_t size;
    const luaL_Reg *methods, *metamethods;
    /* Pushes the value of a key that is not a method, from (self, key). Optional. */
    lua_CFunction index;
    bool plain;     /* it is no Handle, and has no close */
    bool is_device; /* so it has no `device` field */
    bool unscoped;  /* the end of a case does not close it */
} Class;

/* Registers the class, and lists its methods in the module's `methods` for Lua to add to. */
void class_open(lua_State *L, const Class *class);

/* Gives an open class more methods. */
void class_add_methods(lua_State *L, const Class *class, const luaL_Reg *methods);

/* Pushes a zeroed instance with `extra` more bytes. */
void *class_new(lua_State *L, const Class *class, size_t extra);
void *class_test(lua_State *L, int index, const Class *class);
void *class_check(lua_State *L, int index, const Class *class);

/* Pushes a closed handle that belongs to the device of the handle at `parent`, or to that device.
 */
void *handle_new(lua_State *L, const Class *class, int parent);

/* The object of an open handle on an open device. */
void *handle_object(lua_State *L, int index, const Class *class);
void *handle_require_open(lua_State *L, const Handle *handle, const Class *class);

/* Closes any kind of handle. */
bool handle_close(Handle *handle, Error *error);

void require_same_device(lua_State *L, const void *object, const Device *device, const char *what);

void open_handles(lua_State *L);

#endif
