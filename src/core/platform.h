/* Finding devices and asking them about themselves. Nothing here needs a context. */
#ifndef HMEM_CORE_PLATFORM_H
#define HMEM_CORE_PLATFORM_H

#include "core/error.h"

#include <stdint.h>

enum { MAX_DEVICES = 256 };

/* Every device of every platform, in the loader's order. Having none is no error. */
bool platform_list_devices(cl_device_id ids[MAX_DEVICES], size_t *count, Error *error);

/* Text has room for the longest extension lists seen, several times over. */
typedef struct {
    cl_platform_id platform_id;
    char name[256], vendor[256], platform[256], driver[256], version[256], c_version[256];
    char board[256]; /* the product; ROCm's `name` is only its instruction set */
    char extensions[16384];
    cl_device_type type;
    int opencl; /* 120 for OpenCL 1.2 */
    cl_uint compute_units, clock_mhz, float_width, double_width, cache_line, alignment_bits;
    cl_uint vendor_id;
    cl_uint execution_units;            /* of an Intel GPU, or 0 */
    cl_uint nvidia_major, nvidia_minor; /* the compute capability, or 0 */
    size_t max_group, max_group_sizes[3], timer_resolution;
    cl_ulong global_bytes, max_allocation, cache_bytes, local_bytes, constant_bytes;
    cl_bool images, unified_memory;
    cl_command_queue_properties queue_properties, device_queue_properties;
    cl_command_queue_properties command_buffer_properties; /* that its queue must have */
    cl_bitfield svm, usm_device, usm_host, usm_shared;
} DeviceFacts;

bool platform_describe(cl_device_id id, DeviceFacts *facts, Error *error);
bool facts_have_extension(const DeviceFacts *facts, const char *name);

#endif
