#include "core/image.h"

#include "core/device.h"

#include <string.h>

static const char *lacks_images(const DeviceFacts *facts) {
    return facts->images ? NULL : "image support";
}

/* The size alone does not describe an image, so image_create makes the storage itself. */
static bool allocate_later(const Device *device, size_t bytes, Storage *storage, Error *error) {
    (void)device, (void)bytes, (void)storage, (void)error;
    return true;
}

#define KIND                                                                                       \
    { .name = "image", .api = API_BUFFER, .lacks = lacks_images, .allocate = allocate_later }
#define WIDTH CL_DEVICE_IMAGE2D_MAX_WIDTH
#define HEIGHT CL_DEVICE_IMAGE2D_MAX_HEIGHT
#define LAYERS CL_DEVICE_IMAGE_MAX_ARRAY_SIZE

/* clang-format off */
static const ImageType image_types[] = {
    {KIND, "image1d_t", "a 1-D image", CL_MEM_OBJECT_IMAGE1D, 1, false, {WIDTH}},
    {KIND, "image2d_t", "a 2-D image", CL_MEM_OBJECT_IMAGE2D, 2, false, {WIDTH, HEIGHT}},
    {KIND, "image3d_t", "a 3-D image", CL_MEM_OBJECT_IMAGE3D, 3, false,
     {CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH}},
    {KIND, "image1d_buffer_t", "an image over a buffer", CL_MEM_OBJECT_IMAGE1D_BUFFER, 1, false,
     {CL_DEVICE_IMAGE_MAX_BUFFER_SIZE}},
    {KIND, "image1d_array_t", "a layered 1-D image", CL_MEM_OBJECT_IMAGE1D_ARRAY, 2, true,
     {WIDTH, LAYERS}},
    {KIND, "image2d_array_t", "a layered 2-D image", CL_MEM_OBJECT_IMAGE2D_ARRAY, 3, true,
     {WIDTH, HEIGHT, LAYERS}},
    {KIND, "image2d_depth_t", "a depth image", CL_MEM_OBJECT_IMAGE2D, 2, false, {WIDTH, HEIGHT}},
    {KIND, "image2d_array_depth_t", "a layered depth image", CL_MEM_OBJECT_IMAGE2D_ARRAY, 3, true,
     {WIDTH, HEIGHT, LAYERS}},
};
/* clang-format on */

const ImageType *image_type_named(const char *name) {
    for (size_t i = 0; i < sizeof image_types / sizeof *image_types; i++)
        if (strcmp(image_types[i].name, name) == 0)
            return &image_types[i];
    return NULL;
}

const ImageType *image_type_of(const MemoryKind *kind) {
    return (const ImageType *)kind;
}

/* OpenCL lists the contiguous axis first, and an array's shape lists it last. */
static size_t extent(const Array *pixels, size_t axis) {
    return axis < pixels->rank ? pixels->shape[pixels->rank - 1 - axis] : 1;
}

static bool check_shape(const Device *device, const Array *pixels, const ImageType *type,
                        Error *error) {
    if (pixels->rank != type->rank || pixels->count == 0)
        return FAIL(error, ERROR_MISUSE, "%s has %zu dimension%s, and none is empty",
                    type->description, type->rank, type->rank > 1 ? "s" : "");
    for (size_t axis = 0; device->facts.images && axis < pixels->rank; axis++) {
        size_t limit = 0;
        if (!CALL(error, clGetDeviceInfo, device->id, type->limits[axis], sizeof limit, &limit,
                  NULL))
            return false;
        if (extent(pixels, axis) > limit)
            return FAIL(error, ERROR_UNSUPPORTED,
                        "the image is too large: %zu pixels in dimension %zu, where the device "
                        "allows %zu",
                        extent(pixels, axis), pixels->rank - axis, limit);
    }
    return true;
}

static cl_mem create_storage(const Device *device, const Array *pixels, const ImageRecipe *recipe,
                             cl_mem buffer, Error *error) {
    const ImageType *type = recipe->type;
    size_t axes = type->rank - type->layered;
    cl_image_desc description = {.image_type = type->object_type,
                                 .image_width = extent(pixels, 0),
                                 .image_height = axes > 1 ? extent(pixels, 1) : 1,
                                 .image_depth = axes > 2 ? extent(pixels, 2) : 1,
                                 .image_array_size = type->layered ? pixels->shape[0] : 0,
                                 .buffer = buffer};
    /* Kernels may only read some formats, such as sRGB. */
    static const cl_mem_flags flags[] = {CL_MEM_READ_WRITE, CL_MEM_READ_ONLY};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        cl_int status = CL_SUCCESS;
        cl_mem image =
            clCreateImage(device->context, flags[i], &recipe->format, &description, NULL, &status);
        if (status != CL_IMAGE_FORMAT_NOT_SUPPORTED && status != CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)
            return succeeded(error, status, "clCreateImage") ? image : NULL;
    }
    error_set(error, ERROR_UNSUPPORTED, "the device has no %s of %s", type->name,
              recipe->format_name);
    return NULL;
}

/* Copies take the size of a pixel from the element type, so the driver must agree. */
static bool check_pixel_size(cl_mem image, const Type *pixel, const char *format, Error *error) {
    size_t size = 0;
    return CALL(error, clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE, sizeof size, &size, NULL) &&
           (size == pixel->size ||
            FAIL(error, ERROR_MISUSE, "a pixel of %s has %zu bytes, and %s %zu", format, size,
                 pixel->name, pixel->size));
}

/* An image over a buffer is a slice of it, so that commands on the two are ordered. */
static Memory *reserve(Device *device, const ImageRecipe *recipe, size_t bytes, Error *error) {
    Memory *buffer = recipe->buffer;
    if (!buffer)
        return memory_create(device, &recipe->type->kind, bytes, error);
    if (!device->facts.images)
        error_set(error, ERROR_UNSUPPORTED, "the device lacks image support");
    else if (strcmp(buffer->kind->name, "buffer") != 0 || buffer->bytes < bytes)
        error_set(error, ERROR_MISUSE,
                  "the image needs a \"buffer\" array of %zu bytes, not a \"%s\" one of %zu", bytes,
                  buffer->kind->name, buffer->bytes);
    else
        return memory_slice(buffer, 0, buffer->bytes, error);
    return NULL;
}

Memory *image_create(Device *device, const Array *pixels, const ImageRecipe *recipe, Error *error) {
    size_t bytes = pixels->count * pixels->type->size;
    Memory *image = check_shape(device, pixels, recipe->type, error)
                        ? reserve(device, recipe, bytes, error)
                        : NULL;
    if (!image)
        return NULL;
    cl_mem buffer = image->buffer;
    image->kind = &recipe->type->kind;
    image->bytes = bytes;
    image->buffer = create_storage(device, pixels, recipe, buffer, error);
    if (buffer)
        clReleaseMemObject(buffer);
    if (image->buffer && check_pixel_size(image->buffer, pixels->type, recipe->format_name, error))
        return image;
    object_release(image);
    return NULL;
}

typedef struct {
    const Memory *image, *array;
    bool to_image;
    size_t region[MAX_IMAGE_RANK];
} ImageCopy;

static const size_t origin[MAX_IMAGE_RANK] = {0};

static bool copy_with_buffer(const ImageCopy *copy, const Slot *slot, Error *error) {
    size_t offset = 0;
    cl_mem image = copy->image->buffer, buffer = memory_buffer_for_regions(copy->array, &offset);
    cl_int status = copy->to_image
                        ? clEnqueueCopyBufferToImage(slot->queue, buffer, image, offset, origin,
                                                     copy->region, SLOT_EVENTS(slot))
                        : clEnqueueCopyImageToBuffer(slot->queue, image, buffer, origin,
                                                     copy->region, offset, SLOT_EVENTS(slot));
    /* NVIDIA's driver refuses the region that the specification gives for these. */
    if (status == CL_INVALID_VALUE &&
        image_type_of(copy->image->kind)->object_type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the driver does not copy between a buffer and a layered 1-D image; go through "
                    "a \"host\" array");
    return succeeded(error, status,
                     copy->to_image ? "clEnqueueCopyBufferToImage" : "clEnqueueCopyImageToBuffer");
}

static bool enqueue_image_copy(const void *details, const Slot *slot, Error *error) {
    const ImageCopy *copy = details;
    const Memory *array = copy->array;
    cl_mem image = copy->image->buffer;
    if (array->kind->api == API_BUFFER)
        return copy_with_buffer(copy, slot, error);
    if (copy->to_image)
        return CALL(error, clEnqueueWriteImage, slot->queue, image, CL_FALSE, origin, copy->region,
                    0, 0, array->pointer, SLOT_EVENTS(slot));
    return CALL(error, clEnqueueReadImage, slot->queue, image, CL_FALSE, origin, copy->region, 0, 0,
                array->pointer, SLOT_EVENTS(slot));
}

bool image_transfer(const Array *image, Memory *array, bool to_image, const Order *order,
                    Event **event, Error *error) {
    bool from_buffer = array->kind->api == API_BUFFER;
    if (!from_buffer && !array->kind->host_visible)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "OpenCL has no copy between an image and %s memory; go through a buffer",
                    array->kind->name);
    ImageCopy copy = {
        image->memory, array, to_image, {extent(image, 0), extent(image, 1), extent(image, 2)}};
    Use uses[] = {{.memory = to_image ? array : image->memory, .access = ACCESS_READ},
                  {.memory = to_image ? image->memory : array, .access = ACCESS_DISCARD}};
    Command command = {.name = "image copy",
                       .activity = ACTIVITY_OTHER,
                       .bytes = array->bytes,
                       .uses = uses,
                       .use_count = 2,
                       .enqueue = enqueue_image_copy,
                       .details = &copy};
    if (!from_buffer)
        command.activity = to_image ? ACTIVITY_UPLOAD : ACTIVITY_DOWNLOAD;
    return command_submit(&command, order, event, error);
}
