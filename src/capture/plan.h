/* The changes that `hmem apply` or an export is to make. lua/hmem/apply/plan.lua writes them, and
 * says what each field means. */
#ifndef HMEM_CAPTURE_PLAN_H
#define HMEM_CAPTURE_PLAN_H

#include "capture/passed.h"

/* Up to three numbers. `count` is 0 if the plan leaves them out, or says "auto". */
typedef struct {
    cl_uint count;
    bool is_auto;
    size_t of[3];
} Sizes;

typedef struct {
    const unsigned char *bytes; /* NULL if the plan leaves them out */
    size_t size;
} Bytes;

/* One of the kernel's parameters, and what the change asks of its argument. */
typedef struct {
    bool is_memory, is_written;
    Order order;
    Bytes mask; /* of a value that has padding */
    Bytes wanted_value;
    size_t wanted_extent; /* of its memory; 0 for any */
    size_t local_bytes;   /* in place of the application's; 0 to keep those */
} Parameter;

/* The launches that a change is for. */
typedef struct {
    Sizes global, group, offset;
    cl_uint dimensions; /* 0 for any */
    uint64_t least_items, most_items;
    bool disjoint;
} Conditions;

/* How its launch follows from the application's. */
typedef struct {
    Sizes order, multiply, divide, group;
    bool round_up, pass_sizes;
} Reshaping;

typedef struct Change {
    struct Change *next; /* the next one to try for the same kernel */
    uint64_t number;     /* its place in the plan, from 1 */
    uint64_t id, program;
    const char *kernel;
    const char *device, *driver;
    const Build *build; /* NULL for the application's own kernel */
    Parameter *parameters;
    cl_uint parameter_count;
    Conditions when;
    Reshaping launch;
    bool is_proven;
    bool is_checking; /* this run checks it, and replaces nothing with it */
    uint64_t timeout; /* of a launch that is being checked, in nanoseconds; 0 for the default */
    Passed passed;
    _Atomic bool is_rejected;
    struct Outcome *_Atomic outcomes;
} Change;

/* The first of the changes for the launch's kernel, or NULL. */
Change *plan_changes_for(const Launch *launch);

/* Counts a launch that the change was tried for, under a code such as "replaced" or "overlap".
 * lua/hmem/apply/runs.lua reads the counts. The code must be a string that lasts. */
void plan_count(Change *change, const char *code);

/* All of the changes, in the plan's order. */
const Change *plan_all(size_t *count);

#endif
