/* What the library knows of each OpenCL object that the application holds. It counts the
 * application's references, so an entry goes when the application lets go of the object. */
#ifndef HMEM_CAPTURE_HANDLES_H
#define HMEM_CAPTURE_HANDLES_H

#include <stddef.h>

typedef enum { QUEUE, PROGRAM, KERNEL, MEMORY, SAMPLER, MAPPING, HANDLE_KINDS } HandleKind;

/* The first member of each kind's entry. */
typedef struct Handle {
    void *object;
    HandleKind kind;
    size_t references;
    void (*clear)(struct Handle *handle); /* frees what the entry owns; may be NULL */
} Handle;

/* A zeroed entry of `size` bytes, or NULL if the object is NULL or memory ran out. */
void *handle_add(void *object, HandleKind kind, size_t size, void (*clear)(Handle *handle));

/* NULL for an object that is unknown, or of another kind. */
void *handle_find(const void *object, HandleKind kind);

/* Both ignore an unknown object. Release before the driver does, which may reuse the address. */
void handle_retain(const void *object, HandleKind kind);
void handle_release(const void *object, HandleKind kind);

/* Visits every entry of a kind, under the lock. */
void handle_visit(HandleKind kind, void (*visit)(Handle *handle, void *data), void *data);

#endif
