/* SVM and USM allocations, found by any address inside them. */
#ifndef HMEM_CAPTURE_ALLOCATIONS_H
#define HMEM_CAPTURE_ALLOCATIONS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *start;
    size_t bytes;
    const char *kind; /* hmem's name for its memory kind, such as "svm" or "usm_device" */
} Allocation;

/* Returns `start`, which may be NULL. */
void *allocation_add(void *start, size_t bytes, const char *kind);
void allocation_remove(void *start);

/* `found` may be NULL. */
bool allocation_find(const void *address, Allocation *found);

/* Whether the application has ever made one. Until then, no data can hold a pointer. */
bool allocations_exist(void);

/* Whether any aligned word of the data is an address inside an allocation. */
bool holds_pointers(const void *data, size_t size);

#endif
