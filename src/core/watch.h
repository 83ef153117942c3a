/* What a checked run notices besides its result: a kernel that writes outside an array, or that
 * changes an input. While the watch is on, each new array lies between two guard zones, which later
 * watches use again. Once inputs are protected, each is hashed before a kernel reads it, and again
 * before anything that is allowed to change it. None of this shows in the device's timeline. */
#ifndef HMEM_CORE_WATCH_H
#define HMEM_CORE_WATCH_H

#include "core/program.h"

typedef struct {
    char fault[400];     /* the first thing that a kernel did wrong, or empty */
    char overrun[96];    /* the name of the array, if that was a write outside one */
    size_t guarded;      /* arrays that kernels took, and whose guard zones were checked */
    size_t inputs;       /* arrays that were checked to be unchanged */
    char unguarded[200]; /* the names of those that kernels could write and that had no zones */
} WatchReport;

/* Without `guards` it watches only the inputs. */
bool watch_start(Device *device, bool guards, Error *error);

/* From here on no kernel may change what it only reads, or an array that is listed. These and
 * watch_finish do nothing unless the watch is on. `probes` is as for digest_memory. */
void watch_protect_inputs(Device *device, Program *probes);
bool watch_list_input(Memory *memory, Error *error);

/* The caller compares this many inputs with their first contents, so the watch protects none. */
void watch_vouch_for_inputs(Device *device, size_t count);

/* Fills an array's guard zones with one word over and over. A result that depends on the word was
 * read from outside the array. It does nothing unless the watch is on and the array has zones. */
bool watch_fill_zones(Memory *memory, uint64_t word, Error *error);

/* Waits for the device, makes the checks that remain, and turns the watch off. */
bool watch_finish(Device *device, WatchReport *report, Error *error);

#endif
