#include "core/kernel.h"

#include "core/device.h"
#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

void kernel_unset(Kernel *kernel, size_t index) {
    Parameter *parameter = &kernel->parameters[index];
    object_release(parameter->memory);
    parameter->memory = NULL;
    parameter->scratch_bytes = 0;
    parameter->bound = false;
}

static void destroy_kernel(void *self) {
    Kernel *kernel = self;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        kernel_unset(kernel, i);
        free(kernel->parameters[i].value);
    }
    if (kernel->handle)
        clReleaseKernel(kernel->handle);
    if (kernel->device_queue)
        clReleaseCommandQueue(kernel->device_queue);
    free(kernel->symbol);
    free(kernel->parameters);
    free(kernel->uses);
}

static const ObjectClass kernel_class = {sizeof(Kernel), NULL, destroy_kernel};

#define ASK_GROUP(what, into)                                                                      \
    CALL(error, clGetKernelWorkGroupInfo, kernel->handle, kernel->object.device->id, what,         \
         sizeof(into), &(into), NULL)

static bool describe(Kernel *kernel, Error *error) {
    return ASK_GROUP(CL_KERNEL_WORK_GROUP_SIZE, kernel->max_group) &&
           ASK_GROUP(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, kernel->required_group) &&
           ASK_GROUP(CL_KERNEL_LOCAL_MEM_SIZE, kernel->own_local_bytes);
}

static bool declare(Kernel *kernel, const Parameter *declared, size_t count, Error *error) {
    const cl_int zero = 0;
    cl_uint actual = 0;
    if (!CALL(error, clGetKernelInfo, kernel->handle, CL_KERNEL_NUM_ARGS, sizeof actual, &actual,
              NULL))
        return false;
    bool filled = count == 0 && actual == 1 && program_has_filler(kernel->handle);
    if (count != actual && !filled)
        return FAIL(error, ERROR_MISUSE,
                    "the signature of %s has %zu parameters, and the kernel %u", kernel->name,
                    count, actual);
    kernel->parameters = allocate(count, sizeof(Parameter), error);
    kernel->uses = allocate(count, sizeof(Use), error);
    if (!kernel->parameters || !kernel->uses)
        return false;
    memcpy(kernel->parameters, declared, count * sizeof(Parameter));
    kernel->parameter_count = count;
    return !filled || CALL(error, clSetKernelArg, kernel->handle, 0, sizeof zero, &zero);
}

const char *name_as_written(const char *symbol) {
    return strncmp(symbol, "_cl_", 4) == 0 ? symbol + 4 : symbol;
}

static bool instantiate(Kernel *kernel, const Program *program, const char *symbol, Error *error) {
    size_t size = strlen(symbol) + 1;
    kernel->symbol = allocate(size, 1, error);
    if (!kernel->symbol)
        return false;
    kernel->name = name_as_written(memcpy(kernel->symbol, symbol, size));
    cl_int status = CL_SUCCESS;
    kernel->handle = clCreateKernel(program->handle, symbol, &status);
    return succeeded(error, status, "clCreateKernel") && describe(kernel, error);
}

Kernel *kernel_create(const Program *program, const char *symbol, const Parameter *declared,
                      size_t count, Error *error) {
    Kernel *kernel = object_create(&kernel_class, program->object.device, 0, error);
    if (kernel && instantiate(kernel, program, symbol, error) &&
        declare(kernel, declared, count, error)) {
        kernel->uneven_groups = program->uneven_groups;
        /* A binary may be built for a target with more local memory than OpenCL reports. Its build
         * has already checked that the kernel fits. */
        kernel->local_limit = program->object.device->facts.local_bytes;
        if (program->from_binary && kernel->own_local_bytes > kernel->local_limit)
            kernel->local_limit = kernel->own_local_bytes;
        return kernel;
    }
    object_release(kernel);
    return NULL;
}

static bool pass_memory(const Kernel *kernel, cl_uint index, const Memory *memory, Error *error) {
    switch (memory->kind->api) {
    case API_BUFFER:
        return CALL(error, clSetKernelArg, kernel->handle, index, sizeof(cl_mem), &memory->buffer);
    case API_SVM:
        return CALL(error, clSetKernelArgSVMPointer, kernel->handle, index, memory->pointer);
    default:
        return succeeded(
            error, kernel->object.device->usm.set_argument(kernel->handle, index, memory->pointer),
            "clSetKernelArgMemPointerINTEL");
    }
}

/* Gives the runtime what a parameter holds. */
static bool pass(Kernel *kernel, size_t index, Error *error) {
    Parameter *parameter = &kernel->parameters[index];
    cl_uint place = (cl_uint)index;
    if (parameter->memory) {
        parameter->last_kind = parameter->memory->kind;
        parameter->bound = pass_memory(kernel, place, parameter->memory, error);
    } else if (parameter->scratch_bytes) {
        parameter->bound =
            CALL(error, clSetKernelArg, kernel->handle, place, parameter->scratch_bytes, NULL);
    } else {
        if (parameter->kind == PARAMETER_ARRAY) /* NULL is passed as a buffer is */
            parameter->last_kind = memory_kind_named("buffer");
        parameter->bound = CALL(error, clSetKernelArg, kernel->handle, place,
                                parameter->value_bytes, parameter->value);
    }
    return parameter->bound;
}

/* NVIDIA refuses to launch a handle whose argument has been both a buffer and an SVM pointer. */
static bool renew_handle(Kernel *kernel, Error *error) {
    cl_program program = NULL;
    cl_int status = CL_SUCCESS;
    if (!CALL(error, clGetKernelInfo, kernel->handle, CL_KERNEL_PROGRAM, sizeof(cl_program),
              &program, NULL))
        return false;
    cl_kernel fresh = clCreateKernel(program, kernel->symbol, &status);
    if (!succeeded(error, status, "clCreateKernel"))
        return false;
    clReleaseKernel(kernel->handle);
    kernel->handle = fresh;
    bool ok = true;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        Parameter *parameter = &kernel->parameters[i];
        parameter->last_kind = NULL;
        if (parameter->bound && !(parameter->memory && parameter->memory->object.closed))
            ok = pass(kernel, i, error) && ok;
    }
    return ok;
}

bool kernel_set_value(Kernel *kernel, size_t index, const void *value, size_t size, Error *error) {
    Parameter *parameter = &kernel->parameters[index];
    kernel_unset(kernel, index);
    if (!parameter->value || parameter->value_bytes != size) {
        free(parameter->value);
        parameter->value = allocate(size, 1, error);
        parameter->value_bytes = size;
        if (!parameter->value)
            return false;
    }
    memcpy(parameter->value, value, size);
    return pass(kernel, index, error);
}

bool kernel_set_null(Kernel *kernel, size_t index, Error *error) {
    cl_mem null = NULL;
    const MemoryKind *last = kernel->parameters[index].last_kind;
    kernel_unset(kernel, index);
    return (!last || last->api == API_BUFFER || renew_handle(kernel, error)) &&
           kernel_set_value(kernel, index, &null, sizeof(cl_mem), error);
}

bool kernel_set_scratch(Kernel *kernel, size_t index, size_t bytes, Error *error) {
    size_t limit = kernel->object.device->facts.local_bytes;
    kernel_unset(kernel, index);
    if (bytes > limit)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%zu bytes of local memory is more than the device's %zu", bytes, limit);
    kernel->parameters[index].scratch_bytes = bytes;
    return pass(kernel, index, error);
}

bool kernel_set_memory(Kernel *kernel, size_t index, Memory *memory, Access access, Error *error) {
    Parameter *parameter = &kernel->parameters[index];
    size_t limit = kernel->object.device->facts.constant_bytes;
    kernel_unset(kernel, index);
    if (memory->kind->api == API_HOST)
        return FAIL(error, ERROR_MISUSE,
                    "a kernel cannot reach \"host\" memory; copy it to another kind, or wrap it "
                    "with dev:accessor");
    if (parameter->space == SPACE_CONSTANT && memory->bytes > limit)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%zu bytes of constant memory is more than the device's %zu", memory->bytes,
                    limit);
    bool changes_api = parameter->last_kind && parameter->last_kind->api != memory->kind->api;
    if (changes_api && !renew_handle(kernel, error))
        return false;
    parameter->memory = object_retain(memory);
    parameter->access = access;
    return pass(kernel, index, error);
}

bool kernel_list_uses(const Kernel *kernel, Use *uses, size_t *count, Error *error) {
    size_t local_bytes = kernel->own_local_bytes, limit = kernel->local_limit;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        Memory *memory = parameter->memory;
        if (!parameter->bound)
            return FAIL(error, ERROR_MISUSE,
                        "argument %zu (%s) of %s has no value; call bind first", i + 1,
                        parameter->name, kernel->name);
        if (memory && memory->object.closed)
            return FAIL(error, ERROR_MISUSE, "argument %zu (%s) of %s is a closed %s; bind another",
                        i + 1, parameter->name, kernel->name,
                        parameter->kind == PARAMETER_IMAGE ? "image" : "array");
        if (memory)
            uses[(*count)++] = (Use){.memory = memory,
                                     .access = parameter->access,
                                     .kernel = kernel->name,
                                     .parameter = parameter->name};
        local_bytes += parameter->scratch_bytes;
    }
    /* NVIDIA counts a few bytes of its own in a kernel's figure, yet launches it at the limit. */
    if (local_bytes > limit + sizeof(cl_ulong2))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s needs %zu bytes of local memory, and the device has %zu", kernel->name,
                    local_bytes, limit);
    return true;
}

bool kernel_usage(const Kernel *kernel, KernelUsage *usage, Error *error) {
    const size_t *required = kernel->required_group;
    *usage = (KernelUsage){
        .local_bytes = kernel->own_local_bytes,
        .knows_spills =
            facts_have_extension(&kernel->object.device->facts, "cl_intel_required_subgroup_size"),
        .group = required[0] ? required[0] * required[1] * required[2] : kernel->last_group};
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        usage->local_bytes += parameter->scratch_bytes;
        if (parameter->space == SPACE_CONSTANT && parameter->memory)
            usage->constant_bytes += parameter->memory->bytes;
    }
    /* Some runtimes list the extension and refuse its query. */
    usage->knows_spills =
        usage->knows_spills && ASK_GROUP(CL_KERNEL_SPILL_MEM_SIZE_INTEL, usage->spill_bytes);
    return ASK_GROUP(CL_KERNEL_PRIVATE_MEM_SIZE, usage->private_bytes) &&
           ASK_GROUP(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, usage->group_multiple);
}
