/* Untyped storage of any kind, and its lifetime. */
#ifndef HMEM_CORE_MEMORY_H
#define HMEM_CORE_MEMORY_H

#include "core/event.h"
#include "core/memory_kind.h"

/* An accessor's copy on the host, and which side holds the current data. */
typedef struct {
    Memory *host;
    bool host_current, device_current;
    /* Set where the host copy is an array of the script's. Closing the memory calls it. */
    bool (*write_back)(Memory *memory, Error *error);
} Mirror;

/* NVIDIA's runtime crashes on a buffer that has been both sliced and migrated. */
typedef enum { FOR_EITHER, FOR_SUB_BUFFERS, FOR_MIGRATION } Commitment;

struct Memory {
    Object object;
    const MemoryKind *kind;
    size_t bytes;
    cl_mem buffer; /* for API_BUFFER */
    char *pointer; /* for the other APIs; for host_ptr, the memory behind the buffer */
    bool borrowed;

    /* A slice shares its root's storage and state. Anything else is its own root. */
    Memory *root;
    size_t offset;
    Commitment commitment;

    /* Set only for a root in a checked run. Its storage is then the middle of `enclosure`,
     * between two guard zones. */
    Memory *enclosure;
    struct Watched *watched;
    size_t element_bytes; /* for saying how far a kernel overran it */

    /* A reference keeps this struct alive, and a pin keeps the storage too. A kernel holds only
     * references to its arguments, so closing an array frees its storage as soon as no command or
     * view uses it. */
    size_t pins;
    Use *pending;
    size_t read_maps, write_maps;
    bool wrapped; /* by an accessor, which owns the contents until it closes */
    Mirror mirror;
};

Memory *memory_create(Device *device, const MemoryKind *kind, size_t bytes, Error *error);
Memory *memory_slice(Memory *whole, size_t offset, size_t bytes, Error *error);

/* An application's own storage. A buffer is retained; a pointer stays the application's. */
Memory *memory_borrow_buffer(Device *device, cl_mem buffer, size_t bytes, Error *error);
Memory *memory_borrow_pointer(Device *device, const MemoryKind *kind, void *pointer, size_t bytes,
                              Error *error);

/* The buffer to give a rectangular or image copy, and where the memory starts in it. It is never a
 * sub-buffer of hmem's: in those copies PoCL 3.1 crashes on one, and rusticl 22 ignores its origin.
 */
cl_mem memory_buffer_for_regions(const Memory *memory, size_t *offset);

/* Records a use of the buffer. Fails if the driver cannot combine it with an earlier use. */
bool memory_commit_to(Memory *root, Commitment commitment, Error *error);

void memory_pin(Memory *memory);
void memory_unpin(Memory *memory);

void memory_begin_use(Use *use);
void memory_end_use(Use *use);

/* Whether an access needs the old contents. A discard of a slice must keep what lies around it. */
bool memory_needs_contents(const Memory *memory, Access access);

/* Whether its storage, or the host array that it wraps, has gone back to the application. */
bool memory_is_withdrawn(const Memory *memory);

/* False if a view or an accessor has a claim on the memory that rules out this access. */
bool memory_check_available(const Memory *memory, Access access, Error *error);

/* Waits for the commands that conflict with an access. */
bool memory_await_commands(const Memory *memory, Access access, Error *error);

/* The same, before the host makes that access itself. */
bool memory_await(const Memory *memory, Access access, Error *error);

#endif
