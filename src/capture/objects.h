/* Buffers, images and samplers. OpenCL passes one to a kernel as eight plain bytes, which can be
 * told from a number only by knowing every such object. */
#ifndef HMEM_CAPTURE_OBJECTS_H
#define HMEM_CAPTURE_OBJECTS_H

#include "capture/handles.h"
#include "capture/spans.h"

typedef struct {
    Handle handle;
    size_t bytes; /* an image's are those of its pixels, tightly packed */
    cl_mem_object_type type;
    size_t pixel_bytes, region[3]; /* an image's, as clEnqueueReadImage takes the whole of it */
    cl_image_format format;
    Span span;
} Memory;

typedef struct {
    cl_uint normalized, address, filter;
} SamplerSettings;

SamplerSettings sampler_settings(cl_sampler sampler);

#endif
