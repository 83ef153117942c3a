/* Two things that <dlfcn.h> cannot do, done on the dynamic tables of the loaded libraries. */
#ifndef HMEM_CAPTURE_SYMBOLS_H
#define HMEM_CAPTURE_SYMBOLS_H

#include <stdbool.h>

/* As dlsym(RTLD_NEXT, name), for finding dlsym itself. It calls no other library. */
void *symbols_next(const char *name);

/* Sets to NULL each weak reference in the loaded libraries that `is_unwanted` picks. */
void symbols_unbind_weak(bool (*is_unwanted)(const char *name, const void *address));

#endif
