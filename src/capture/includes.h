/* Saves every file that a source's #include lines could mean, at the moment of the build, as the
 * files may be gone or changed afterwards. It decides nothing: lua/hmem/capture/headers.lua later
 * asks the compiler which of them it takes. */
#ifndef HMEM_CAPTURE_INCLUDES_H
#define HMEM_CAPTURE_INCLUDES_H

#include "capture/journal.h"

/* A header that the application passed to clCompileProgram. */
typedef struct {
    const char *name, *text;
} EmbeddedHeader;

typedef struct {
    const char *text;
    const char *options; /* may be NULL */
    const EmbeddedHeader *headers;
    size_t header_count;
} Unit;

/* Adds the unit's `text`, its `includes` and its `options` without -I to a record, and returns the
 * hash of all three. It also adds the `working` folder and the `directories` of -I. Where the files
 * lay makes no difference to it. */
uint64_t describe_unit(Record *record, const Unit *unit);

/* Saves a source, a header or SPIR-V in the spool, under the hash that it returns. */
uint64_t save_text(const void *text, size_t size);

#endif
