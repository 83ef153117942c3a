#include "core/platform.h"

#include <CL/cl_ext.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 64 };

static bool list_devices(cl_device_id ids[MAX_DEVICES], size_t *count, Error *error) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    *count = 0;
    cl_int status = clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    if (status == CL_PLATFORM_NOT_FOUND_KHR)
        return true;
    if (!succeeded(error, status, "clGetPlatformIDs"))
        return false;

    /* One broken driver must not hide the devices of the others. */
    cl_int refusal = CL_SUCCESS;
    for (cl_uint i = 0; i < platform_count && i < MAX_PLATFORMS && *count < MAX_DEVICES; i++) {
        cl_uint room = (cl_uint)(MAX_DEVICES - *count), found = 0;
        status = clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room, ids + *count, &found);
        if (status == CL_SUCCESS)
            *count += found < room ? found : room;
        else if (status != CL_DEVICE_NOT_FOUND)
            refusal = status;
    }
    return *count > 0 || succeeded(error, refusal, "clGetDeviceIDs");
}

/* The first call loads the drivers, and that has two side effects. PoCL tells other threads
 * meanwhile that it has no device. The Khronos loader cuts OCL_ICD_FILENAMES at each colon, in
 * place, which would hide drivers from every child process. */
bool platform_list_devices(cl_device_id ids[MAX_DEVICES], size_t *count, Error *error) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    char *drivers = getenv("OCL_ICD_FILENAMES");
    size_t length = drivers ? strlen(drivers) : 0;
    bool ok = list_devices(ids, count, error);
    for (size_t i = 0; i < length; i++)
        if (!drivers[i])
            drivers[i] = ':';
    pthread_mutex_unlock(&turn);
    return ok;
}

bool facts_have_extension(const DeviceFacts *facts, const char *name) {
    size_t length = strlen(name);
    for (const char *at = facts->extensions; length && (at = strstr(at, name)); at += length)
        if ((at == facts->extensions || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

#define ASK(parameter, field)                                                                      \
    CALL(error, clGetDeviceInfo, id, parameter, sizeof facts->field, &facts->field, NULL)

/* A driver that does not know the query leaves the field as it is. */
static bool ask_if_known(cl_device_id id, cl_device_info which, size_t size, void *value,
                         Error *error) {
    cl_int status = clGetDeviceInfo(id, which, size, value, NULL);
    return status == CL_INVALID_VALUE || succeeded(error, status, "clGetDeviceInfo");
}

#define TRY(parameter, field) ask_if_known(id, parameter, sizeof facts->field, &facts->field, error)

static bool ask_required(cl_device_id id, DeviceFacts *facts, Error *error) {
    return CALL(error, clGetDeviceInfo, id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
                &facts->platform_id, NULL) &&
           CALL(error, clGetPlatformInfo, facts->platform_id, CL_PLATFORM_NAME,
                sizeof facts->platform, facts->platform, NULL) &&
           ASK(CL_DEVICE_NAME, name) && ASK(CL_DEVICE_VERSION, version) &&
           ASK(CL_DEVICE_EXTENSIONS, extensions) && ASK(CL_DEVICE_TYPE, type) &&
           ASK(CL_DEVICE_MAX_COMPUTE_UNITS, compute_units) &&
           ASK(CL_DEVICE_MEM_BASE_ADDR_ALIGN, alignment_bits) &&
           ASK(CL_DEVICE_MAX_WORK_GROUP_SIZE, max_group) &&
           ASK(CL_DEVICE_MAX_WORK_ITEM_SIZES, max_group_sizes) &&
           ASK(CL_DEVICE_GLOBAL_MEM_SIZE, global_bytes) &&
           ASK(CL_DEVICE_MAX_MEM_ALLOC_SIZE, max_allocation) &&
           ASK(CL_DEVICE_LOCAL_MEM_SIZE, local_bytes) &&
           ASK(CL_DEVICE_QUEUE_PROPERTIES, queue_properties);
}

static bool ask_dispensable(cl_device_id id, DeviceFacts *facts, Error *error) {
    return TRY(CL_DEVICE_VENDOR, vendor) && TRY(CL_DEVICE_VENDOR_ID, vendor_id) &&
           TRY(CL_DRIVER_VERSION, driver) && TRY(CL_DEVICE_OPENCL_C_VERSION, c_version) &&
           TRY(CL_DEVICE_MAX_CLOCK_FREQUENCY, clock_mhz) &&
           TRY(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, float_width) &&
           TRY(CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE, double_width) &&
           TRY(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE, cache_line) &&
           TRY(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, cache_bytes) &&
           TRY(CL_DEVICE_PROFILING_TIMER_RESOLUTION, timer_resolution) &&
           TRY(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, constant_bytes) &&
           TRY(CL_DEVICE_IMAGE_SUPPORT, images) &&
           TRY(CL_DEVICE_HOST_UNIFIED_MEMORY, unified_memory);
}

/* A query from a version or an extension that the device lacks is an error, so none is made. */
static bool ask_extensions(cl_device_id id, DeviceFacts *facts, Error *error) {
    enum { COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES = 0x12aa }; /* older headers lack it */
    if (facts->opencl >= 200 &&
        !(TRY(CL_DEVICE_SVM_CAPABILITIES, svm) &&
          TRY(CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES, device_queue_properties)))
        return false;
    if (facts_have_extension(facts, "cl_intel_unified_shared_memory") &&
        !(TRY(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, usm_device) &&
          TRY(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, usm_host) &&
          TRY(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, usm_shared)))
        return false;
    if (facts_have_extension(facts, "cl_khr_command_buffer") &&
        !TRY(COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES, command_buffer_properties))
        return false;
    if (facts_have_extension(facts, "cl_amd_device_attribute_query") &&
        !TRY(CL_DEVICE_BOARD_NAME_AMD, board))
        return false;
    return !facts_have_extension(facts, "cl_nv_device_attribute_query") ||
           (TRY(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, nvidia_major) &&
            TRY(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, nvidia_minor));
}

/* Intel's GPUs count execution units, but a work-group and its local memory live on a sub-slice of
 * several. That is what a compute unit means on every other device, and in every cost model. */
static bool count_sub_slices(cl_device_id id, DeviceFacts *facts, Error *error) {
    cl_uint each = 0;
    if (facts->type & CL_DEVICE_TYPE_GPU &&
        facts_have_extension(facts, "cl_intel_device_attribute_query") &&
        !ask_if_known(id, CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, sizeof each, &each, error))
        return false;
    if (each > 0) {
        facts->execution_units = facts->compute_units;
        facts->compute_units = (facts->compute_units + each - 1) / each;
    }
    return true;
}

/* The specification fixes the form: "OpenCL <major>.<minor> <vendor's text>". */
static int parse_version(const char *text) {
    char *end = NULL;
    long major = strtol(text + strcspn(text, "0123456789"), &end, 10);
    long minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    return (int)(major * 100 + minor * 10);
}

bool platform_describe(cl_device_id id, DeviceFacts *facts, Error *error) {
    memset(facts, 0, sizeof *facts);
    if (!ask_required(id, facts, error))
        return false;
    facts->opencl = parse_version(facts->version);
    bool ok = ask_dispensable(id, facts, error) && ask_extensions(id, facts, error) &&
              count_sub_slices(id, facts, error);
    if (!facts->board[0])
        memcpy(facts->board, facts->name, sizeof facts->board);
    return ok;
}
