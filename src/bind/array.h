/* Arrays. This file makes them; array_io.c moves their contents, and array_bulk.c computes on them.
 */
#ifndef HMEM_BIND_ARRAY_H
#define HMEM_BIND_ARRAY_H

#include "bind/handle.h"
#include "bind/value.h"
#include "core/array.h"

extern const Class array_class;

/* An array's extra user value is its type. After closing, its type and shape can still be read,
 * but `array.memory` must not be used. */
typedef struct {
    Handle handle;
    const MemoryKind *kind;
    Array array;
} ArrayHandle;

/* An open array. */
const Array *check_array(lua_State *L, int index);

/* Pushes a closed array on the device of `parent`; `type` and `shape` are stack indices too.
 * Then call array_adopt with its memory, or with NULL and the error. */
ArrayHandle *array_new(lua_State *L, int parent, int type, int shape);
ArrayHandle *array_new_of(lua_State *L, const Class *class, int parent, int type, int shape);
void array_adopt(lua_State *L, ArrayHandle *handle, Memory *memory, const Error *error);

/* Call it before allocating `bytes` on the device at index 1. */
void array_pace_collector(lua_State *L, size_t bytes);

Home array_home(const Array *array);

/* device:array(type, shape, memory) and device:accessor(host_array) */
int array_create(lua_State *L);
int array_create_accessor(lua_State *L);

/* array_io.c */
int array_write(lua_State *L);
int array_read(lua_State *L);
int array_tobytes(lua_State *L);
int array_fill(lua_State *L);
int array_copy(lua_State *L); /* also a view's */
int array_prefetch(lua_State *L);
int array_advise(lua_State *L);

/* A transfer returns its destination, for chaining. Given options (argument 3), it returns its
 * event too. */
Event **array_begin_transfer(lua_State *L, const char *const keys[]);
int array_end_transfer(lua_State *L, Event **event);

/* array_rectangle.c */
int array_copy_rectangle(lua_State *L);

/* array_bulk.c */
int array_random(lua_State *L);
int array_summary(lua_State *L);
void open_array_bulk(lua_State *L);

#endif
