/* The memory kinds: one table row each. */
#ifndef HMEM_CORE_MEMORY_KIND_H
#define HMEM_CORE_MEMORY_KIND_H

#include "core/object.h"
#include "core/platform.h"

/* The family of OpenCL calls that moves and binds it. */
typedef enum { API_BUFFER, API_SVM, API_USM, API_HOST } MemoryApi;

/* What a kind allocates: a buffer, a pointer, or for host_ptr both. */
typedef struct {
    cl_mem buffer;
    char *pointer;
} Storage;

typedef struct {
    const char *name;
    MemoryApi api;
    bool host_visible; /* the host may use its pointer with no map */
    bool tracked;      /* hmem orders every command on it */
    /* The feature that it needs and the device lacks, or NULL. */
    const char *(*lacks)(const DeviceFacts *facts);
    bool (*allocate)(const Device *device, size_t bytes, Storage *storage, Error *error);
    void (*free)(const Device *device, void *pointer); /* NULL where the storage has no pointer */
} MemoryKind;

/* Ends with a row that has no name. */
extern const MemoryKind memory_kinds[];

/* NULL if there is no such kind. */
const MemoryKind *memory_kind_named(const char *name);

/* Whether it is plain bytes that a kernel can take: not the host's own memory, or an image. */
bool memory_kind_is_linear(const MemoryKind *kind);

#endif
