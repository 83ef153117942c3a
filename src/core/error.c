#include "core/error.h"

#include <CL/cl_ext.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define STATUS(name)                                                                               \
    { name, #name }

static const struct {
    cl_int status;
    const char *name;
} statuses[] = {
    STATUS(CL_SUCCESS),
    STATUS(CL_DEVICE_NOT_FOUND),
    STATUS(CL_DEVICE_NOT_AVAILABLE),
    STATUS(CL_COMPILER_NOT_AVAILABLE),
    STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    STATUS(CL_OUT_OF_RESOURCES),
    STATUS(CL_OUT_OF_HOST_MEMORY),
    STATUS(CL_PROFILING_INFO_NOT_AVAILABLE),
    STATUS(CL_MEM_COPY_OVERLAP),
    STATUS(CL_IMAGE_FORMAT_MISMATCH),
    STATUS(CL_IMAGE_FORMAT_NOT_SUPPORTED),
    STATUS(CL_BUILD_PROGRAM_FAILURE),
    STATUS(CL_MAP_FAILURE),
    STATUS(CL_MISALIGNED_SUB_BUFFER_OFFSET),
    STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
    STATUS(CL_COMPILE_PROGRAM_FAILURE),
    STATUS(CL_LINKER_NOT_AVAILABLE),
    STATUS(CL_LINK_PROGRAM_FAILURE),
    STATUS(CL_DEVICE_PARTITION_FAILED),
    STATUS(CL_KERNEL_ARG_INFO_NOT_AVAILABLE),
    STATUS(CL_INVALID_VALUE),
    STATUS(CL_INVALID_DEVICE_TYPE),
    STATUS(CL_INVALID_PLATFORM),
    STATUS(CL_INVALID_DEVICE),
    STATUS(CL_INVALID_CONTEXT),
    STATUS(CL_INVALID_QUEUE_PROPERTIES),
    STATUS(CL_INVALID_COMMAND_QUEUE),
    STATUS(CL_INVALID_HOST_PTR),
    STATUS(CL_INVALID_MEM_OBJECT),
    STATUS(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
    STATUS(CL_INVALID_IMAGE_SIZE),
    STATUS(CL_INVALID_SAMPLER),
    STATUS(CL_INVALID_BINARY),
    STATUS(CL_INVALID_BUILD_OPTIONS),
    STATUS(CL_INVALID_PROGRAM),
    STATUS(CL_INVALID_PROGRAM_EXECUTABLE),
    STATUS(CL_INVALID_KERNEL_NAME),
    STATUS(CL_INVALID_KERNEL_DEFINITION),
    STATUS(CL_INVALID_KERNEL),
    STATUS(CL_INVALID_ARG_INDEX),
    STATUS(CL_INVALID_ARG_VALUE),
    STATUS(CL_INVALID_ARG_SIZE),
    STATUS(CL_INVALID_KERNEL_ARGS),
    STATUS(CL_INVALID_WORK_DIMENSION),
    STATUS(CL_INVALID_WORK_GROUP_SIZE),
    STATUS(CL_INVALID_WORK_ITEM_SIZE),
    STATUS(CL_INVALID_GLOBAL_OFFSET),
    STATUS(CL_INVALID_EVENT_WAIT_LIST),
    STATUS(CL_INVALID_EVENT),
    STATUS(CL_INVALID_OPERATION),
    STATUS(CL_INVALID_GL_OBJECT),
    STATUS(CL_INVALID_BUFFER_SIZE),
    STATUS(CL_INVALID_MIP_LEVEL),
    STATUS(CL_INVALID_GLOBAL_WORK_SIZE),
    STATUS(CL_INVALID_PROPERTY),
    STATUS(CL_INVALID_IMAGE_DESCRIPTOR),
    STATUS(CL_INVALID_COMPILER_OPTIONS),
    STATUS(CL_INVALID_LINKER_OPTIONS),
    STATUS(CL_INVALID_DEVICE_PARTITION_COUNT),
    STATUS(CL_INVALID_PIPE_SIZE),
    STATUS(CL_INVALID_DEVICE_QUEUE),
    STATUS(CL_INVALID_SPEC_ID),
    STATUS(CL_MAX_SIZE_RESTRICTION_EXCEEDED),
    STATUS(CL_PLATFORM_NOT_FOUND_KHR),
    /* Older headers lack the command-buffer extension's names. */
    {-1138, "CL_INVALID_COMMAND_BUFFER_KHR"},
    {-1139, "CL_INVALID_SYNC_POINT_WAIT_LIST_KHR"},
    {-1140, "CL_INCOMPATIBLE_COMMAND_QUEUE_KHR"},
    {-9999, "NVIDIA's status for an illegal memory access"},
};

const char *status_name(cl_int status) {
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        if (statuses[i].status == status)
            return statuses[i].name;
    return "a vendor's own status";
}

void error_set(Error *error, ErrorKind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error->kind = kind;
    error->status = CL_SUCCESS;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void error_set_status(Error *error, cl_int status, const char *call) {
    bool exhausted = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
    error_set(error, exhausted ? ERROR_MEMORY : ERROR_RUNTIME, "%s failed: %s (%d)", call,
              status_name(status), status);
    error->status = status;
}

void *allocate(size_t count, size_t size, Error *error) {
    void *block = calloc(count ? count : 1, size ? size : 1);
    if (!block)
        error_set(error, ERROR_MEMORY, "not enough host memory for %zu bytes", count * size);
    return block;
}
