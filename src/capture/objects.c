#include "capture/objects.h"

#include "capture/extensions.h"
#include "capture/settings.h"
#include "capture/uploads.h"

static size_t image_fact(cl_mem image, cl_image_info name) {
    size_t value = 0;
    return QUERY(clGetImageInfo, image, name, value) && value ? value : 1;
}

static void measure_image(Memory *memory, cl_mem image) {
    bool layered_rows = memory->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    bool layered_planes = memory->type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    (void)QUERY(clGetImageInfo, image, CL_IMAGE_FORMAT, memory->format);
    memory->pixel_bytes = image_fact(image, CL_IMAGE_ELEMENT_SIZE);
    memory->region[0] = image_fact(image, CL_IMAGE_WIDTH);
    memory->region[1] = image_fact(image, layered_rows ? CL_IMAGE_ARRAY_SIZE : CL_IMAGE_HEIGHT);
    memory->region[2] = image_fact(image, layered_planes ? CL_IMAGE_ARRAY_SIZE : CL_IMAGE_DEPTH);
    memory->bytes = memory->pixel_bytes * memory->region[0] * memory->region[1] * memory->region[2];
}

/* `contents` is what the call copied from the host, if its flags say so. */
static cl_mem add_memory(cl_mem made, cl_mem_flags flags, const void *contents, uint64_t called) {
    uint64_t time = now() - called;
    Memory *memory = handle_add(made, MEMORY, sizeof *memory, NULL);
    if (!memory || !QUERY(clGetMemObjectInfo, made, CL_MEM_TYPE, memory->type))
        return made;
    memory->span = span_of_object(made);
    if (memory->type == CL_MEM_OBJECT_BUFFER)
        memory->bytes = memory->span.bytes;
    else
        measure_image(memory, made);
    if (flags & CL_MEM_COPY_HOST_PTR)
        upload_at_creation(contents, memory->bytes, time);
    return made;
}

HOOK cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                           cl_int *status) {
    uint64_t called = now();
    return add_memory(REAL(clCreateBuffer)(context, flags, size, host, status), flags, host,
                      called);
}

HOOK cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties,
                                         cl_mem_flags flags, size_t size, void *host,
                                         cl_int *status) {
    uint64_t called = now();
    cl_mem made =
        REAL(clCreateBufferWithProperties)(context, properties, flags, size, host, status);
    return add_memory(made, flags, host, called);
}

cl_mem hook_clCreateBufferWithPropertiesINTEL(cl_context context,
                                              const cl_mem_properties_intel *properties,
                                              cl_mem_flags flags, size_t size, void *host,
                                              cl_int *status) {
    uint64_t called = now();
    cl_mem made = EXTENSION(context, clCreateBufferWithPropertiesINTEL)(context, properties, flags,
                                                                        size, host, status);
    return add_memory(made, flags, host, called);
}

cl_mem hook_clCreateBufferNV(cl_context context, cl_mem_flags flags, cl_bitfield more_flags,
                             size_t size, void *host, cl_int *status) {
    uint64_t called = now();
    cl_mem made =
        EXTENSION(context, clCreateBufferNV)(context, flags, more_flags, size, host, status);
    return add_memory(made, flags, host, called);
}

HOOK cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                              const void *region, cl_int *status) {
    return add_memory(REAL(clCreateSubBuffer)(parent, flags, type, region, status), 0, NULL, 0);
}

HOOK cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                          const cl_image_desc *shape, void *host, cl_int *status) {
    uint64_t called = now();
    cl_mem made = REAL(clCreateImage)(context, flags, format, shape, host, status);
    return add_memory(made, flags, host, called);
}

HOOK cl_mem clCreateImageWithProperties(cl_context context, const cl_mem_properties *properties,
                                        cl_mem_flags flags, const cl_image_format *format,
                                        const cl_image_desc *shape, void *host, cl_int *status) {
    uint64_t called = now();
    cl_mem made =
        REAL(clCreateImageWithProperties)(context, properties, flags, format, shape, host, status);
    return add_memory(made, flags, host, called);
}

cl_mem hook_clCreateImageWithPropertiesINTEL(cl_context context,
                                             const cl_mem_properties_intel *properties,
                                             cl_mem_flags flags, const cl_image_format *format,
                                             const cl_image_desc *shape, void *host,
                                             cl_int *status) {
    uint64_t called = now();
    cl_mem made = EXTENSION(context, clCreateImageWithPropertiesINTEL)(context, properties, flags,
                                                                       format, shape, host, status);
    return add_memory(made, flags, host, called);
}

HOOK cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                            size_t width, size_t height, size_t row_pitch, void *host,
                            cl_int *status) {
    uint64_t called = now();
    cl_mem made =
        REAL(clCreateImage2D)(context, flags, format, width, height, row_pitch, host, status);
    return add_memory(made, flags, host, called);
}

HOOK cl_mem clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                            size_t width, size_t height, size_t depth, size_t row_pitch,
                            size_t slice_pitch, void *host, cl_int *status) {
    uint64_t called = now();
    cl_mem made = REAL(clCreateImage3D)(context, flags, format, width, height, depth, row_pitch,
                                        slice_pitch, host, status);
    return add_memory(made, flags, host, called);
}

HOOK cl_int clRetainMemObject(cl_mem memory) {
    handle_retain(memory, MEMORY);
    return REAL(clRetainMemObject)(memory);
}

HOOK cl_int clReleaseMemObject(cl_mem memory) {
    handle_release(memory, MEMORY);
    return REAL(clReleaseMemObject)(memory);
}

SamplerSettings sampler_settings(cl_sampler sampler) {
    SamplerSettings found = {0};
    (void)QUERY(clGetSamplerInfo, sampler, CL_SAMPLER_NORMALIZED_COORDS, found.normalized);
    (void)QUERY(clGetSamplerInfo, sampler, CL_SAMPLER_ADDRESSING_MODE, found.address);
    (void)QUERY(clGetSamplerInfo, sampler, CL_SAMPLER_FILTER_MODE, found.filter);
    return found;
}

static cl_sampler add_sampler(cl_sampler made) {
    handle_add(made, SAMPLER, sizeof(Handle), NULL);
    return made;
}

HOOK cl_sampler clCreateSampler(cl_context context, cl_bool normalized, cl_addressing_mode address,
                                cl_filter_mode filter, cl_int *status) {
    return add_sampler(REAL(clCreateSampler)(context, normalized, address, filter, status));
}

HOOK cl_sampler clCreateSamplerWithProperties(cl_context context,
                                              const cl_sampler_properties *properties,
                                              cl_int *status) {
    return add_sampler(REAL(clCreateSamplerWithProperties)(context, properties, status));
}

HOOK cl_int clRetainSampler(cl_sampler sampler) {
    handle_retain(sampler, SAMPLER);
    return REAL(clRetainSampler)(sampler);
}

HOOK cl_int clReleaseSampler(cl_sampler sampler) {
    handle_release(sampler, SAMPLER);
    return REAL(clReleaseSampler)(sampler);
}
