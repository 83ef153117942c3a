#include "capture/contents.h"

#include "capture/allocations.h"
#include "capture/hash.h"
#include "capture/spool.h"
#include "capture/usm.h"

#include <stdlib.h>
#include <string.h>

/* The host holds this much of a snapshot at a time, which stays in the processor's cache. */
enum { CHUNK_BYTES = 1 << 20 };

typedef struct {
    cl_command_queue queue;
    const Region *region;
    cl_mem buffer, copy; /* what is read, and the copy if that is one */
    size_t start;
    char *mapped; /* may be NULL */
} Source;

static bool host_may_read(cl_mem buffer) {
    cl_mem_flags flags = 0;
    return QUERY(clGetMemObjectInfo, buffer, CL_MEM_FLAGS, flags) &&
           !(flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY));
}

/* An image, and a buffer that the host may not read, are first copied on the device. */
static cl_int open_source(Source *source) {
    static const size_t origin[3];
    const Region *region = source->region;
    source->buffer = region->reader ? region->reader : region->base;
    source->start = region->reader ? 0 : region->start;
    bool is_image = region->image.bytes > 0;
    /* Such an image's pixels are its buffer's first bytes. PoCL 3.1 crashes in copying the image.
     */
    if (region->image.type == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
        is_image = false;
        if (!QUERY(clGetImageInfo, region->reader, CL_IMAGE_BUFFER, source->buffer))
            return CL_INVALID_MEM_OBJECT;
    }
    if (region->is_address || (!is_image && host_may_read(source->buffer)))
        return CL_SUCCESS;
    cl_context context = NULL;
    (void)QUERY(clGetMemObjectInfo, source->buffer, CL_MEM_CONTEXT, context);
    cl_int status = CL_SUCCESS;
    source->copy = REAL(clCreateBuffer)(context, CL_MEM_READ_WRITE, region->bytes, NULL, &status);
    if (source->copy && is_image)
        status = REAL(clEnqueueCopyImageToBuffer)(source->queue, source->buffer, source->copy,
                                                  origin, region->image.region, 0, 0, NULL, NULL);
    else if (source->copy)
        status = REAL(clEnqueueCopyBuffer)(source->queue, source->buffer, source->copy,
                                           source->start, 0, region->bytes, 0, NULL, NULL);
    source->buffer = source->copy;
    source->start = 0;
    return status;
}

/* A CPU's buffers lie in the host's memory, so mapping one saves a copy and many commands. */
static void map_if_on_cpu(Source *source) {
    cl_device_id device = NULL;
    cl_device_type type = 0;
    if (!source->region->is_address &&
        QUERY(clGetCommandQueueInfo, source->queue, CL_QUEUE_DEVICE, device) &&
        QUERY(clGetDeviceInfo, device, CL_DEVICE_TYPE, type) && type & CL_DEVICE_TYPE_CPU)
        source->mapped =
            REAL(clEnqueueMapBuffer)(source->queue, source->buffer, CL_TRUE, CL_MAP_READ,
                                     source->start, source->region->bytes, 0, NULL, NULL, NULL);
}

static void close_source(const Source *source) {
    if (source->mapped) {
        REAL(clEnqueueUnmapMemObject)(source->queue, source->buffer, source->mapped, 0, NULL, NULL);
        REAL(clFinish)(source->queue);
    }
    if (source->copy)
        REAL(clReleaseMemObject)(source->copy);
}

/* Gives some bytes of the source, which it may copy to `room`; or NULL. */
static const char *read_chunk(const Source *source, size_t at, size_t size, char *room) {
    const Region *region = source->region;
    if (source->mapped)
        return source->mapped + at;
    cl_int status;
    if (!region->is_address)
        status = REAL(clEnqueueReadBuffer)(source->queue, source->buffer, CL_TRUE,
                                           source->start + at, size, room, 0, NULL, NULL);
    else if (strncmp(region->memory, "usm", strlen("usm")) == 0)
        status = usm_read(source->queue, room, (char *)region->base + at, size);
    else
        status = REAL(clEnqueueSVMMemcpy)(source->queue, CL_TRUE, room, (char *)region->base + at,
                                          size, 0, NULL, NULL);
    return status == CL_SUCCESS ? room : NULL;
}

/* A chunk of zeros is left as a hole in the file, except the last, which gives the file its length.
 */
static bool write_chunk(const char *file, size_t at, const char *chunk, size_t size, bool is_last) {
    bool is_hole = !is_last && chunk[0] == 0 && memcmp(chunk, chunk + 1, size - 1) == 0;
    return is_hole || spool_write(file, HEADER_BYTES + at, chunk, size);
}

const char *contents_read(cl_command_queue queue, const Region *region, const char *file,
                          Digest *digest) {
    Source source = {.queue = queue, .region = region};
    char *room = malloc(region->bytes < CHUNK_BYTES ? region->bytes : CHUNK_BYTES);
    const char *failure = room && open_source(&source) == CL_SUCCESS ? NULL : "device";
    if (!failure)
        map_if_on_cpu(&source);
    if (digest)
        *digest = (Digest){0};
    for (size_t at = 0; !failure && at < region->bytes; at += CHUNK_BYTES) {
        size_t size = region->bytes - at < CHUNK_BYTES ? region->bytes - at : CHUNK_BYTES;
        const char *chunk = read_chunk(&source, at, size, room);
        if (!chunk) {
            failure = "device";
        } else if (file && !write_chunk(file, at, chunk, size, at + size == region->bytes)) {
            failure = "disk";
        } else if (digest) {
            digest->hash = hash_bytes(digest->hash, chunk, size);
            digest->holds_pointers |= !file && holds_pointers(chunk, size);
        }
    }
    close_source(&source);
    free(room);
    return failure;
}
