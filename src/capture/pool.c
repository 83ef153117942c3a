#include "capture/pool.h"

#include <string.h>

/* What the pool keeps is lost to the application, so it is only this part of the device's memory.
 */
enum { PARTS_OF_DEVICE = 64, MOST_SPARES = 64 };

typedef struct {
    cl_mem buffer;
    size_t bytes;
} Spare;

/* The queue keeps its context alive, so no other context can have that address. */
static cl_command_queue queue;
static cl_context context;
static cl_device_id device;
static Spare spares[MOST_SPARES]; /* the oldest first */
static size_t spare_count;
static cl_ulong spare_bytes, most_bytes;

static cl_mem remove_spare(size_t index) {
    Spare spare = spares[index];
    spare_bytes -= spare.bytes;
    spare_count--;
    memmove(spares + index, spares + index + 1, (spare_count - index) * sizeof *spares);
    return spare.buffer;
}

cl_command_queue pool_open(const Queue *beside) {
    if (queue && context == beside->context && device == beside->device_id)
        return queue;
    while (spare_count > 0)
        REAL(clReleaseMemObject)(remove_spare(0));
    if (queue)
        REAL(clReleaseCommandQueue)(queue);
    context = beside->context;
    device = beside->device_id;
    (void)QUERY(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE, most_bytes);
    most_bytes /= PARTS_OF_DEVICE;
    queue = REAL(clCreateCommandQueue)(context, device, 0, NULL);
    return queue;
}

cl_mem pool_take(size_t bytes) {
    for (size_t i = spare_count; i > 0; i--)
        if (spares[i - 1].bytes == bytes)
            return remove_spare(i - 1);
    return REAL(clCreateBuffer)(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
}

void pool_give_back(cl_mem buffer, size_t bytes) {
    if (bytes > most_bytes) {
        REAL(clReleaseMemObject)(buffer);
        return;
    }
    while (spare_count == MOST_SPARES || spare_bytes + bytes > most_bytes)
        REAL(clReleaseMemObject)(remove_spare(0));
    spares[spare_count++] = (Spare){buffer, bytes};
    spare_bytes += bytes;
}
