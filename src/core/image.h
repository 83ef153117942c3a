/* Images. An image is a Memory, so commands order and hold it as they do an array. */
#ifndef HMEM_CORE_IMAGE_H
#define HMEM_CORE_IMAGE_H

#include "core/array.h"
#include "core/command.h"

enum { MAX_IMAGE_RANK = 3 };

/* One of OpenCL C's types of image. */
typedef struct {
    MemoryKind kind; /* of each image of this type */
    const char *name, *description;
    cl_mem_object_type object_type;
    size_t rank; /* with the axis of its layers */
    bool layered;
    cl_device_info limits[MAX_IMAGE_RANK]; /* from the contiguous axis on */
} ImageType;

/* From a name such as "image2d_t"; NULL if there is none. */
const ImageType *image_type_named(const char *name);
const ImageType *image_type_of(const MemoryKind *kind);

typedef struct {
    const ImageType *type;
    cl_image_format format;
    const char *format_name; /* for messages */
    Memory *buffer;          /* what holds the pixels of an image1d_buffer_t */
} ImageRecipe;

/* An image of `pixels`' element type and shape. It is uninitialised, unless it is over a buffer. */
Memory *image_create(Device *device, const Array *pixels, const ImageRecipe *recipe, Error *error);

/* Enqueues a copy of the whole image from or to `array`, which has the same size in bytes. */
bool image_transfer(const Array *image, Memory *array, bool to_image, const Order *order,
                    Event **event, Error *error);

#endif
