#include "core/digest.h"

#include "core/device.h"
#include "core/queue.h"
#include "core/transfer.h"

#include <stdlib.h>
#include <string.h>

/* The kernel `condense` makes one word of each ITEM_BYTES, and takes whole tiles. */
enum { ITEM_BYTES = 512, TILE_BYTES = 64 * ITEM_BYTES };

/* Less than this is as quick to download. */
enum { LEAST_CONDENSED = 8 << 20 };

static uint64_t digest_block(uint64_t digest, const char *data, size_t bytes) {
    /* Four chains keep the multiplier busy. */
    uint64_t a = digest, b = 1, c = 2, d = 3, words[4];
    size_t done = 0;
    for (; done + sizeof words <= bytes; done += sizeof words) {
        memcpy(words, data + done, sizeof words);
        a = digest_mix(a, words[0]);
        b = digest_mix(b, words[1]);
        c = digest_mix(c, words[2]);
        d = digest_mix(d, words[3]);
    }
    for (; done < bytes; done++)
        a = digest_mix(a, (unsigned char)data[done]);
    return digest_mix(digest_mix(digest_mix(a, b), c), d);
}

static bool add_on_host(Memory *root, size_t start, size_t bytes, uint64_t *digest, Error *error) {
    size_t most = bytes < TRANSFER_BLOCK ? bytes : TRANSFER_BLOCK;
    char *block = allocate(1, most, error);
    bool ok = block != NULL;
    for (size_t done = 0; ok && done < bytes; done += most) {
        size_t count = bytes - done < most ? bytes - done : most;
        ok = transfer_unrecorded((Place){.host = block},
                                 (Place){.memory = root, .offset = start + done}, count, error);
        *digest = digest_block(*digest, block, count);
    }
    free(block);
    return ok;
}

static bool pass_root(cl_kernel kernel, cl_uint index, const Memory *root, Error *error) {
    if (root->kind->api == API_SVM)
        return CALL(error, clSetKernelArgSVMPointer, kernel, index, root->pointer);
    return CALL(error, clSetKernelArg, kernel, index, sizeof(cl_mem), &root->buffer);
}

static bool add_on_device(const Memory *root, size_t start, size_t bytes, const Program *probes,
                          uint64_t *digest, Error *error) {
    const Device *device = root->object.device;
    cl_command_queue queue = device->queue->handle;
    size_t items = bytes / ITEM_BYTES, size = items * sizeof(cl_uint);
    cl_ulong first = start / sizeof(cl_uint4);
    cl_int made_kernel = CL_SUCCESS, made_buffer = CL_SUCCESS;
    cl_kernel kernel = clCreateKernel(probes->handle, "condense", &made_kernel);
    cl_mem words = clCreateBuffer(device->context, CL_MEM_WRITE_ONLY, size, NULL, &made_buffer);
    char *copy = allocate(1, size, error);
    size_t group = TILE_BYTES / ITEM_BYTES;
    /* The queue may be an application's, and out of order, so each command is waited for. */
    bool ok = copy && succeeded(error, made_kernel, "clCreateKernel") &&
              succeeded(error, made_buffer, "clCreateBuffer") &&
              CALL(error, clSetKernelArg, kernel, 0, sizeof(cl_mem), &words) &&
              pass_root(kernel, 1, root, error) &&
              CALL(error, clSetKernelArg, kernel, 2, sizeof first, &first) &&
              CALL(error, clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &items, &group, 0, NULL,
                   NULL) &&
              events_drain(device->queue, error) &&
              CALL(error, clEnqueueReadBuffer, queue, words, CL_TRUE, 0, size, copy, 0, NULL, NULL);
    if (ok)
        *digest = digest_block(*digest, copy, size);
    free(copy);
    if (words)
        clReleaseMemObject(words);
    if (kernel)
        clReleaseKernel(kernel);
    return ok;
}

bool digest_memory(Memory *root, size_t start, size_t bytes, const Program *probes,
                   uint64_t *digest, Error *error) {
    bool is_on_device = !root->kind->host_visible && root->kind->api != API_USM && !root->borrowed;
    size_t condensed = 0;
    if (probes && is_on_device && bytes >= LEAST_CONDENSED && start % sizeof(cl_uint4) == 0)
        condensed = bytes - bytes % TILE_BYTES;
    *digest = 0;
    if (condensed > 0 && !add_on_device(root, start, condensed, probes, digest, error))
        return false;
    return condensed == bytes ||
           add_on_host(root, start + condensed, bytes - condensed, digest, error);
}
