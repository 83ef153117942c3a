/* The launches on which a change passed a checking run, as lua/hmem/apply/passed.lua keeps them.
 * Each is known by its launch_key. Launches that differed in just one scalar are kept as a range of
 * that scalar, under the key of all the rest. */
#ifndef HMEM_CAPTURE_PASSED_H
#define HMEM_CAPTURE_PASSED_H

#include "capture/json.h"
#include "capture/launch.h"

/* How the values of a parameter are ordered. Only a single number has an order. */
typedef enum { UNORDERED, UNSIGNED_ORDER, SIGNED_ORDER, REAL_ORDER } Order;

/* Takes NULL too. */
Order order_named(const char *name);

/* A scalar argument as a number whose order is that of the values. False if it has none. */
bool argument_rank(const Argument *argument, Order order, uint64_t *rank);

typedef struct {
    uint64_t key, low, high; /* the last two are ranks, and only a range has them */
} PassedEntry;

typedef struct {
    PassedEntry *entries; /* sorted by key */
    size_t count;
} PassedList;

typedef struct {
    PassedList launches, ranges;
    PassedList unchecked; /* launches that could not be checked; they override the other two */
} Passed;

/* With NULL, nothing has passed. */
Passed passed_read(const Json *file);

/* NULL if the list lacks that key. */
const PassedEntry *passed_find(const PassedList *list, uint64_t key);

#endif
