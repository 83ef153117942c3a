#include "capture/regions.h"

#include "capture/allocations.h"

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
        if (!allocation_find(argument->object, &allocation))
            return argument->object ? "system_pointer" : NULL;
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
    cl_image_format format;
    if (region->image.bytes && QUERY(clGetImageInfo, region->base, CL_IMAGE_FORMAT, format)) {
        record_number(record, "image_type", region->image.type);
        record_number(record, "order", format.image_channel_order);
        record_number(record, "channel", format.image_channel_data_type);
        record_numbers(record, "pixels", region->image.region, 3);
    }
}

static void describe_sampler(Record *record, cl_sampler sampler) {
    static const struct {
        const char *key;
        cl_sampler_info name;
    } facts[] = {{"normalized", CL_SAMPLER_NORMALIZED_COORDS},
                 {"address", CL_SAMPLER_ADDRESSING_MODE},
                 {"filter", CL_SAMPLER_FILTER_MODE}};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
        cl_uint value = 0;
        if (QUERY(clGetSamplerInfo, sampler, facts[i].name, value))
            record_number(record, facts[i].key, value);
    }
}

/* A value's bytes are in the launch's facts. */
static void describe_argument(Record *record, const Argument *argument, const Region *regions,
                              size_t count) {
    if (argument->kind == ARGUMENT_SAMPLER)
        describe_sampler(record, argument->object);
    record_number(record, "bytes", argument->extent);
    Region own;
    region_of(argument, &own);
    for (size_t k = 0; own.bytes && k < count; k++)
        if (overlap(&own, &regions[k])) {
            record_number(record, "region", k + 1);
            record_number(record, "offset",
                          own.is_address ? (size_t)((char *)argument->object - (char *)own.base)
                                         : own.start - regions[k].start);
        }
}

void regions_describe(Record *record, const Kernel *kernel, const Region *regions, size_t count) {
    record_open(record, "regions", '[');
    for (size_t k = 0; k < count; k++) {
        record_open(record, NULL, '{');
        describe_region(record, &regions[k]);
        record_close(record, '}');
    }
    record_close(record, ']');
    record_open(record, "arguments", '[');
    for (cl_uint i = 0; i < kernel->count; i++) {
        record_open(record, NULL, '{');
        describe_argument(record, &kernel->arguments[i], regions, count);
        record_close(record, '}');
    }
    record_close(record, ']');
}
