#include "capture/regions.h"

#include "capture/allocations.h"
#include "capture/quiet.h"

static const char *buffer_kind(cl_mem buffer) {
    cl_mem_flags flags = 0;
    (void)QUERY(clGetMemObjectInfo, buffer, CL_MEM_FLAGS, flags);
    if (flags & CL_MEM_USE_HOST_PTR)
        return "host_ptr";
    return flags & CL_MEM_ALLOC_HOST_PTR ? "pinned" : "buffer";
}

static const char *region_of_object(cl_mem object, Region *region) {
    const Memory *memory = handle_find(object, MEMORY);
    if (!memory)
        return "released";
    *region = (Region){.base = object, .bytes = memory->bytes, .reader = object};
    if (memory->type != CL_MEM_OBJECT_BUFFER) {
        region->memory = "image";
        region->image = *memory;
        return NULL;
    }
    cl_mem parent = NULL;
    if (QUERY(clGetMemObjectInfo, object, CL_MEM_ASSOCIATED_MEMOBJECT, parent) && parent &&
        QUERY(clGetMemObjectInfo, object, CL_MEM_OFFSET, region->start))
        region->base = parent;
    region->memory = buffer_kind(object);
    return NULL;
}

/* Leaves the region empty if the argument reaches no memory. */
static const char *region_of(const Argument *argument, Region *region) {
    *region = (Region){0};
    Allocation allocation;
    switch (argument->kind) {
    case ARGUMENT_UNSET:
        return "unset";
    case ARGUMENT_VALUE:
        return holds_pointers(argument->value, argument->size) ? "pointers" : NULL;
    case ARGUMENT_SAMPLER:
        return handle_find(argument->object, SAMPLER) ? NULL : "released";
    case ARGUMENT_MEMORY:
        return region_of_object(argument->object, region);
    case ARGUMENT_SVM:
    case ARGUMENT_USM:
        if (!argument->object)
            return NULL;
        if (!allocation_find(argument->object, &allocation)) {
            quiet_count_shared_memory(1);
            return "system_pointer";
        }
        /* The whole allocation, as a kernel may index backwards from its pointer. */
        *region = (Region){.memory = allocation.kind,
                           .base = allocation.start,
                           .bytes = allocation.bytes,
                           .is_address = true};
        return NULL;
    default:
        return NULL;
    }
}

static size_t end_of(const Region *region) {
    return region->start + region->bytes;
}

static bool overlap(const Region *a, const Region *b) {
    return a->base == b->base && a->start < end_of(b) && b->start < end_of(a);
}

static void absorb(Region *region, const Region *other) {
    size_t start = other->start < region->start ? other->start : region->start;
    size_t bytes = (end_of(other) > end_of(region) ? end_of(other) : end_of(region)) - start;
    region->reader = bytes == other->bytes && other->reader ? other->reader
                     : bytes == region->bytes               ? region->reader
                                                            : NULL;
    region->start = start;
    region->bytes = bytes;
}

const char *regions_find(const Kernel *kernel, Region *regions, size_t *count) {
    *count = 0;
    for (cl_uint i = 0; i < kernel->count; i++) {
        Region region;
        const char *obstacle = region_of(&kernel->arguments[i], &region);
        if (obstacle)
            return obstacle;
        if (region.bytes == 0)
            continue;
        size_t kept = 0;
        for (size_t k = 0; k < *count; k++)
            if (overlap(&region, &regions[k]))
                absorb(&region, &regions[k]);
            else
                regions[kept++] = regions[k];
        regions[kept] = region;
        *count = kept + 1;
    }
    return NULL;
}

static void describe_region(Record *record, const Region *region) {
    record_text(record, "memory", region->memory);
    record_number(record, "bytes", region->bytes);
    record_number(record, "changed", region->changed);
    if (region->image.bytes) {
        record_number(record, "image_type", region->image.type);
        record_number(record, "order", region->image.format.image_channel_order);
        record_number(record, "channel", region->image.format.image_channel_data_type);
        record_numbers(record, "pixels", region->image.region, 3);
    }
}

const Region *regions_locate(const Argument *argument, const Region *regions, size_t count,
                             size_t *offset) {
    Region own;
    region_of(argument, &own);
    for (size_t k = 0; own.bytes && k < count; k++) {
        if (!overlap(&own, &regions[k]))
            continue;
        if (own.is_address)
            *offset = (size_t)((char *)argument->object - (char *)own.base);
        else
            *offset = own.start - regions[k].start;
        return &regions[k];
    }
    return NULL;
}

void regions_describe(Record *record, const Region *regions, size_t count) {
    record_open(record, "regions", '[');
    for (size_t k = 0; k < count; k++) {
        record_open(record, NULL, '{');
        describe_region(record, &regions[k]);
        record_close(record, '}');
    }
    record_close(record, ']');
}
