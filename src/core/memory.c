#include "core/memory.h"

#include "core/device.h"

#include <string.h>
#include <unistd.h>

/* Guard zones do not count as allocated, so that checking a case never changes whether it
 * fits. */
enum { GUARDS_BYTES = 2 * GUARD_BYTES };

static void free_storage(Memory *memory) {
    if (memory->watched)
        memory->object.device->observer->before_freeing(memory);
    if (memory->buffer)
        clReleaseMemObject(memory->buffer);
    if (memory->root != memory) {
        memory_unpin(memory->root);
    } else if (memory->enclosure) {
        memory->object.device->allocated_bytes += GUARDS_BYTES;
        memory_unpin(memory->enclosure);
        memory->enclosure = NULL;
    } else if (!memory->borrowed) {
        if (memory->pointer)
            memory->kind->free(memory->object.device, memory->pointer);
        if (memory->kind->api != API_HOST)
            memory->object.device->allocated_bytes -= memory->bytes;
    }
    if (memory->mirror.host)
        memory_unpin(memory->mirror.host);
    memory->mirror = (Mirror){0};
    memory->buffer = NULL;
    memory->pointer = NULL;
}

static void drop_pin(Memory *memory) {
    if (--memory->pins == 0)
        free_storage(memory);
}

void memory_pin(Memory *memory) {
    object_retain(memory);
    memory->pins++;
}

void memory_unpin(Memory *memory) {
    drop_pin(memory);
    object_release(memory);
}

static bool close_memory(void *self, Error *error) {
    Memory *memory = self;
    bool ok = (!memory->mirror.write_back || memory->mirror.write_back(memory, error)) &&
              events_collect(memory->object.device, error);
    drop_pin(memory);
    return ok;
}

static void destroy_memory(void *self) {
    Memory *memory = self;
    if (memory->pins > 0) /* never closed: its creation failed */
        free_storage(memory);
    if (memory->root != memory)
        object_release(memory->root);
}

static const ObjectClass memory_class = {sizeof(Memory), close_memory, destroy_memory};

static Memory *create(Device *device, const MemoryKind *kind, size_t bytes, Error *error) {
    Memory *memory = object_create(&memory_class, device, 0, error);
    if (memory) {
        memory->kind = kind;
        memory->bytes = bytes;
        memory->root = memory;
        memory->pins = 1;
        memory->element_bytes = 1;
    }
    return memory;
}

/* Drivers and the operating system both grant memory that they do not have, and would fail only
 * later, far from the cause. */
static bool check_room(const Device *device, const MemoryKind *kind, size_t bytes, Error *error) {
    const DeviceFacts *facts = &device->facts;
    size_t host_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t largest = kind->api == API_HOST ? host_bytes : facts->max_allocation;
    if (bytes > largest)
        return FAIL(error, ERROR_MEMORY, "%zu bytes is more than the largest allocation, %zu",
                    bytes, largest);
    if (kind->api != API_HOST && device->allocated_bytes + bytes > facts->global_bytes)
        return FAIL(error, ERROR_MEMORY,
                    "no room for %zu bytes: %zu of the device's %zu are in use", bytes,
                    device->allocated_bytes, (size_t)facts->global_bytes);
    return true;
}

static bool check_supported(const Device *device, const MemoryKind *kind, Error *error) {
    const char *missing = kind->lacks(&device->facts);
    return !missing || FAIL(error, ERROR_UNSUPPORTED, "%s needs %s, which the device lacks",
                            kind->name, missing);
}

static Memory *create_plain(Device *device, const MemoryKind *kind, size_t bytes, Error *error) {
    if (!check_room(device, kind, bytes, error))
        return NULL;
    Memory *memory = create(device, kind, bytes, error);
    if (!memory)
        return NULL;
    if (kind->api != API_HOST)
        device->allocated_bytes += bytes;
    Storage storage = {0};
    /* OpenCL has no empty allocation, and an empty array may still be bound. */
    bool allocated = kind->allocate(device, bytes ? bytes : 1, &storage, error);
    memory->buffer = storage.buffer;
    memory->pointer = storage.pointer;
    if (allocated)
        return memory;
    object_release(memory);
    return NULL;
}

static cl_mem outer_buffer(const Memory *memory, size_t *offset) {
    const Memory *root = memory->root;
    *offset = memory->offset + (root->enclosure ? GUARD_BYTES : 0);
    return root->enclosure ? root->enclosure->buffer : root->buffer;
}

cl_mem memory_buffer_for_regions(const Memory *memory, size_t *offset) {
    *offset = 0;
    return memory->kind->api == API_BUFFER ? outer_buffer(memory, offset) : memory->buffer;
}

/* OpenCL does not nest sub-buffers, so each is cut from the outermost. */
static bool create_sub_buffer(Memory *part, Error *error) {
    cl_int status = CL_SUCCESS;
    cl_buffer_region region = {.size = part->bytes};
    cl_mem outer = outer_buffer(part, &region.origin);
    part->buffer = clCreateSubBuffer(outer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    return succeeded(error, status, "clCreateSubBuffer");
}

static Memory *create_guarded(Device *device, const MemoryKind *kind, size_t bytes, Error *error) {
    Memory *enclosure = create_plain(device, kind, bytes + GUARDS_BYTES, error);
    Memory *memory = enclosure ? create(device, kind, bytes, error) : NULL;
    if (!memory) {
        object_release(enclosure);
        return NULL;
    }
    memory->enclosure = enclosure; /* with its creator's reference and pin */
    device->allocated_bytes -= GUARDS_BYTES;
    memory->pointer = enclosure->pointer ? enclosure->pointer + GUARD_BYTES : NULL;
    if ((kind->api != API_BUFFER || create_sub_buffer(memory, error)) &&
        device->observer->after_guarding(memory, error))
        return memory;
    object_release(memory);
    return NULL;
}

Memory *memory_create(Device *device, const MemoryKind *kind, size_t bytes, Error *error) {
    if (!check_supported(device, kind, error))
        return NULL;
    bool guarding = device->observer && device->observer->after_guarding;
    if (guarding && bytes > 0 && memory_kind_is_linear(kind)) {
        Memory *guarded = create_guarded(device, kind, bytes, error);
        /* An array that leaves no room for guard zones goes without. */
        if (guarded || error->kind != ERROR_MEMORY)
            return guarded;
    }
    return create_plain(device, kind, bytes, error);
}

bool memory_commit_to(Memory *root, Commitment commitment, Error *error) {
    bool both = root->commitment != FOR_EITHER && root->commitment != commitment;
    if (both && root->object.device->facts.nvidia_major)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "NVIDIA's driver cannot both slice and prefetch one buffer; use svm memory");
    root->commitment = commitment;
    return true;
}

static bool slice_buffer(Memory *slice, Error *error) {
    Memory *root = slice->root;
    if (slice->bytes == root->bytes || slice->bytes == 0) {
        if (!CALL(error, clRetainMemObject, root->buffer))
            return false;
        slice->buffer = root->buffer;
        return true;
    }
    size_t alignment = root->object.device->facts.alignment_bits / 8;
    if (slice->offset % alignment)
        return FAIL(error, ERROR_MISUSE,
                    "a sub-buffer must start at a multiple of %zu bytes, not at %zu", alignment,
                    slice->offset);
    if (!memory_commit_to(root, FOR_SUB_BUFFERS, error))
        return false;
    return create_sub_buffer(slice, error);
}

Memory *memory_slice(Memory *whole, size_t offset, size_t bytes, Error *error) {
    Memory *slice = create(whole->object.device, whole->kind, bytes, error);
    if (!slice)
        return NULL;
    slice->root = object_retain(whole->root);
    memory_pin(slice->root);
    slice->offset = whole->offset + offset;
    if (whole->kind->api != API_BUFFER) {
        slice->pointer = whole->pointer + offset;
    } else if (!slice_buffer(slice, error)) {
        object_release(slice);
        return NULL;
    }
    return slice;
}

Memory *memory_borrow_buffer(Device *device, cl_mem buffer, size_t bytes, Error *error) {
    size_t size = 0;
    cl_context context = NULL;
    if (!CALL(error, clGetMemObjectInfo, buffer, CL_MEM_SIZE, sizeof size, &size, NULL) ||
        !CALL(error, clGetMemObjectInfo, buffer, CL_MEM_CONTEXT, sizeof(cl_context), &context,
              NULL))
        return NULL;
    if (context != device->context) {
        error_set(error, ERROR_MISUSE, "the buffer belongs to another context");
        return NULL;
    }
    if (bytes > size) {
        error_set(error, ERROR_MISUSE, "the buffer holds %zu bytes, not %zu", size, bytes);
        return NULL;
    }
    Memory *memory = create(device, memory_kind_named("buffer"), bytes, error);
    if (!memory)
        return NULL;
    memory->borrowed = true;
    if (!CALL(error, clRetainMemObject, buffer)) {
        object_release(memory);
        return NULL;
    }
    memory->buffer = buffer;
    return memory;
}

Memory *memory_borrow_pointer(Device *device, const MemoryKind *kind, void *pointer, size_t bytes,
                              Error *error) {
    Memory *memory =
        check_supported(device, kind, error) ? create(device, kind, bytes, error) : NULL;
    if (memory) {
        memory->borrowed = true;
        memory->pointer = pointer;
    }
    return memory;
}

void memory_begin_use(Use *use) {
    Memory *root = use->memory->root;
    memory_pin(use->memory);
    use->next = root->pending;
    root->pending = use;
}

void memory_end_use(Use *use) {
    Use **link = &use->memory->root->pending;
    while (*link && *link != use)
        link = &(*link)->next;
    if (*link) /* unless a later use has superseded it */
        *link = use->next;
    memory_unpin(use->memory);
}

bool memory_needs_contents(const Memory *memory, Access access) {
    return memory->root->bytes > 0 &&
           (access != ACCESS_DISCARD || memory->bytes < memory->root->bytes);
}

bool memory_is_withdrawn(const Memory *memory) {
    const Memory *root =
        memory->root->mirror.write_back ? memory->root->mirror.host->root : memory->root;
    return root->borrowed && root->object.closed;
}

bool memory_check_available(const Memory *memory, Access access, Error *error) {
    const Memory *root = memory->root;
    if (memory_is_withdrawn(memory))
        return FAIL(error, ERROR_MISUSE, "the application has withdrawn the array's memory");
    if (root->wrapped)
        return FAIL(error, ERROR_MISUSE, "the array is wrapped by an accessor; close that first");
    bool conflict = root->write_maps > 0 || (root->read_maps > 0 && (access & ACCESS_WRITE));
    if (conflict && !root->kind->host_visible)
        return FAIL(error, ERROR_MISUSE, "the array is mapped; close its view first");
    return true;
}

bool memory_await_commands(const Memory *memory, Access access, Error *error) {
    for (const Use *use = memory->root->pending; use;) {
        if (!((use->access | access) & ACCESS_WRITE)) {
            use = use->next;
            continue;
        }
        if (!event_wait(use->event, error))
            return false;
        use = memory->root->pending; /* the wait has changed the list */
    }
    return true;
}

bool memory_await(const Memory *memory, Access access, Error *error) {
    return memory_await_commands(memory, access, error) &&
           (!memory->root->watched || !(access & ACCESS_WRITE) ||
            memory->object.device->observer->before_host_write(memory, error));
}
