#include "capture/contents.h"

#include "capture/allocations.h"
#include "capture/hash.h"
#include "capture/spool.h"
#include "capture/usm.h"

#include <stdlib.h>
#include <string.h>

/* The host never holds more than this of a snapshot. */
enum { CHUNK_BYTES = 8 << 20 };

typedef struct {
    cl_command_queue queue;
    const Region *region;
    cl_mem buffer, copy; /* what is read, and the copy if that is one */
    size_t start;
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

static cl_int read_chunk(const Source *source, size_t at, size_t size, void *chunk) {
    const Region *region = source->region;
    if (!region->is_address)
        return REAL(clEnqueueReadBuffer)(source->queue, source->buffer, CL_TRUE, source->start + at,
                                         size, chunk, 0, NULL, NULL);
    const char *from = (const char *)region->base + at;
    if (strncmp(region->memory, "usm", strlen("usm")) == 0)
        return usm_read(source->queue, chunk, from, size);
    return REAL(clEnqueueSVMMemcpy)(source->queue, CL_TRUE, chunk, from, size, 0, NULL, NULL);
}

const char *contents_read(cl_command_queue queue, const Region *region, const char *file,
                          Digest *digest) {
    Source source = {.queue = queue, .region = region};
    void *chunk = malloc(region->bytes < CHUNK_BYTES ? region->bytes : CHUNK_BYTES);
    const char *failure = chunk && open_source(&source) == CL_SUCCESS ? NULL : "device";
    *digest = (Digest){0};
    for (size_t at = 0; !failure && at < region->bytes; at += CHUNK_BYTES) {
        size_t size = region->bytes - at < CHUNK_BYTES ? region->bytes - at : CHUNK_BYTES;
        if (read_chunk(&source, at, size, chunk) != CL_SUCCESS) {
            failure = "device";
        } else if (file && !spool_write(file, HEADER_BYTES + at, chunk, size)) {
            failure = "disk";
        } else {
            digest->hash = hash_bytes(digest->hash, chunk, size);
            digest->holds_pointers |= !file && holds_pointers(chunk, size);
        }
    }
    if (source.copy)
        REAL(clReleaseMemObject)(source.copy);
    free(chunk);
    return failure;
}
