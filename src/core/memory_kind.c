#include "core/memory_kind.h"

#include "core/device.h"

#include <stdlib.h>
#include <string.h>

/* Drivers use host memory in place only if it is aligned and padded to a page. */
enum { PAGE = 4096 };

static const char *lacks_nothing(const DeviceFacts *facts) {
    (void)facts;
    return NULL;
}

static const char *lacks_svm(const DeviceFacts *facts) {
    return facts->svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER ? NULL : "shared virtual memory";
}

static const char *lacks_svm_fine(const DeviceFacts *facts) {
    return facts->svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER ? NULL : "fine-grained SVM";
}

static const char *lacks_svm_system(const DeviceFacts *facts) {
    return facts->svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM ? NULL : "system SVM";
}

static const char *lacks_usm(cl_bitfield capabilities) {
    return capabilities & CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL ? NULL
                                                                : "cl_intel_unified_shared_memory";
}

static const char *lacks_usm_device(const DeviceFacts *facts) {
    return lacks_usm(facts->usm_device);
}

static const char *lacks_usm_host(const DeviceFacts *facts) {
    return lacks_usm(facts->usm_host);
}

static const char *lacks_usm_shared(const DeviceFacts *facts) {
    return lacks_usm(facts->usm_shared);
}

static bool allocate_host(const Device *device, size_t bytes, Storage *storage, Error *error) {
    (void)device;
    storage->pointer = aligned_alloc(PAGE, (bytes + PAGE - 1) / PAGE * PAGE);
    return storage->pointer ||
           FAIL(error, ERROR_MEMORY, "not enough host memory for %zu bytes", bytes);
}

static void free_host(const Device *device, void *pointer) {
    (void)device;
    free(pointer);
}

static bool create_buffer(const Device *device, cl_mem_flags flags, size_t bytes, Storage *storage,
                          Error *error) {
    cl_int status = CL_SUCCESS;
    storage->buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE | flags, bytes,
                                     storage->pointer, &status);
    return succeeded(error, status, "clCreateBuffer");
}

static bool allocate_buffer(const Device *device, size_t bytes, Storage *storage, Error *error) {
    return create_buffer(device, 0, bytes, storage, error);
}

static bool allocate_pinned(const Device *device, size_t bytes, Storage *storage, Error *error) {
    return create_buffer(device, CL_MEM_ALLOC_HOST_PTR, bytes, storage, error);
}

static bool allocate_host_ptr(const Device *device, size_t bytes, Storage *storage, Error *error) {
    return allocate_host(device, bytes, storage, error) &&
           create_buffer(device, CL_MEM_USE_HOST_PTR, bytes, storage, error);
}

static bool create_svm(const Device *device, cl_svm_mem_flags grain, size_t bytes, Storage *storage,
                       Error *error) {
    storage->pointer = clSVMAlloc(device->context, CL_MEM_READ_WRITE | grain, bytes, 0);
    return storage->pointer || FAIL(error, ERROR_MEMORY, "clSVMAlloc failed for %zu bytes", bytes);
}

static bool allocate_svm(const Device *device, size_t bytes, Storage *storage, Error *error) {
    return create_svm(device, 0, bytes, storage, error);
}

static bool allocate_svm_fine(const Device *device, size_t bytes, Storage *storage, Error *error) {
    return create_svm(device, CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, storage, error);
}

static void free_svm(const Device *device, void *pointer) {
    clSVMFree(device->context, pointer);
}

static bool allocate_usm_device(const Device *device, size_t bytes, Storage *storage,
                                Error *error) {
    cl_int status = CL_SUCCESS;
    storage->pointer =
        device->usm.allocate_device(device->context, device->id, NULL, bytes, 0, &status);
    return succeeded(error, status, "clDeviceMemAllocINTEL");
}

static bool allocate_usm_host(const Device *device, size_t bytes, Storage *storage, Error *error) {
    cl_int status = CL_SUCCESS;
    storage->pointer = device->usm.allocate_host(device->context, NULL, bytes, 0, &status);
    return succeeded(error, status, "clHostMemAllocINTEL");
}

static bool allocate_usm_shared(const Device *device, size_t bytes, Storage *storage,
                                Error *error) {
    cl_int status = CL_SUCCESS;
    storage->pointer =
        device->usm.allocate_shared(device->context, device->id, NULL, bytes, 0, &status);
    return succeeded(error, status, "clSharedMemAllocINTEL");
}

static void free_usm(const Device *device, void *pointer) {
    device->usm.free(device->context, pointer);
}

/* clang-format off */
const MemoryKind memory_kinds[] = {
    /* name        API         visible tracked lacks            allocate             free */
    {"buffer",     API_BUFFER, false,  false, lacks_nothing,    allocate_buffer,     NULL},
    {"accessor",   API_BUFFER, false,  true,  lacks_nothing,    allocate_buffer,     NULL},
    {"pinned",     API_BUFFER, false,  false, lacks_nothing,    allocate_pinned,     NULL},
    {"host_ptr",   API_BUFFER, false,  false, lacks_nothing,    allocate_host_ptr,   free_host},
    {"svm",        API_SVM,    false,  false, lacks_svm,        allocate_svm,        free_svm},
    {"svm_fine",   API_SVM,    true,   false, lacks_svm_fine,   allocate_svm_fine,   free_svm},
    {"svm_system", API_SVM,    true,   false, lacks_svm_system, allocate_host,       free_host},
    {"usm_device", API_USM,    false,  false, lacks_usm_device, allocate_usm_device, free_usm},
    {"usm_host",   API_USM,    true,   false, lacks_usm_host,   allocate_usm_host,   free_usm},
    {"usm_shared", API_USM,    true,   false, lacks_usm_shared, allocate_usm_shared, free_usm},
    {"host",       API_HOST,   true,   false, lacks_nothing,    allocate_host,       free_host},
    {0},
};
/* clang-format on */

const MemoryKind *memory_kind_named(const char *name) {
    for (const MemoryKind *kind = memory_kinds; kind->name; kind++)
        if (strcmp(kind->name, name) == 0)
            return kind;
    return NULL;
}

bool memory_kind_is_linear(const MemoryKind *kind) {
    return kind->api != API_HOST && memory_kind_named(kind->name) == kind;
}
