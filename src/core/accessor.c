#include "core/accessor.h"

#include "core/command.h"
#include "core/device.h"

static bool enqueue_download(const void *details, const Slot *slot, Error *error) {
    const Memory *root = details;
    return CALL(error, clEnqueueReadBuffer, slot->queue, root->buffer, CL_FALSE, 0, root->bytes,
                root->mirror.host->pointer, SLOT_EVENTS(slot));
}

static bool download(Memory *root, Error *error) {
    Use use = {.memory = root, .access = ACCESS_READ, .host_side = true};
    Command command = {.name = "accessor download",
                       .activity = ACTIVITY_DOWNLOAD,
                       .bytes = root->bytes,
                       .uses = &use,
                       .use_count = 1,
                       .enqueue = enqueue_download,
                       .details = root};
    Order order = order_implicit(root->object.device);
    return command_run(&command, &order, error);
}

static bool create_mirror(Memory *root, Error *error) {
    Memory *host =
        memory_create(root->object.device, memory_kind_named("host"), root->bytes, error);
    root->mirror.host = host; /* the mirror takes over its reference and pin */
    return host != NULL;
}

char *accessor_acquire_host(Memory *memory, Access access, Error *error) {
    Memory *root = memory->root;
    Mirror *mirror = &root->mirror;
    if (!mirror->host && !create_mirror(root, error))
        return NULL;
    bool stale = mirror->device_current && !mirror->host_current;
    if (!memory_await(root, access, error) ||
        (stale && memory_needs_contents(memory, access) && !download(root, error)))
        return NULL;
    mirror->host_current = true;
    if (access & ACCESS_WRITE)
        mirror->device_current = false;
    return mirror->host->pointer + memory->offset;
}

bool accessor_prefers_host(const Memory *memory, Access access) {
    const Mirror *mirror = &memory->root->mirror;
    return mirror->host_current && (access == ACCESS_READ || !mirror->device_current);
}

static bool write_back(Memory *memory, Error *error) {
    bool ok = memory_is_withdrawn(memory) ||
              accessor_acquire_host(memory, ACCESS_READ_WRITE, error) != NULL;
    memory->mirror.host->root->wrapped = false;
    return ok;
}

Memory *accessor_wrap(Memory *host, Error *error) {
    if (!host->kind->host_visible) {
        error_set(
            error, ERROR_MISUSE,
            "an accessor wraps memory that the host can use directly, such as \"host\", not \"%s\"",
            host->kind->name);
        return NULL;
    }
    if (!memory_check_available(host, ACCESS_READ_WRITE, error) ||
        !memory_await(host, ACCESS_READ_WRITE, error))
        return NULL;
    Memory *memory =
        memory_create(host->object.device, memory_kind_named("accessor"), host->bytes, error);
    if (!memory)
        return NULL;
    memory_pin(host);
    host->root->wrapped = true;
    memory->mirror = (Mirror){.host = host, .host_current = true, .write_back = write_back};
    return memory;
}
