#include "core/program.h"

#include "core/device.h"

#include <stdlib.h>
#include <string.h>

#define FILLER "hmem_filler"

static void destroy_program(void *self) {
    Program *program = self;
    if (program->handle)
        clReleaseProgram(program->handle);
    free(program->log);
    free(program->kernel_names);
}

static const ObjectClass program_class = {sizeof(Program), NULL, destroy_program};

static bool read_log(Program *program, Error *error) {
    cl_device_id id = program->object.device->id;
    size_t size = 0;
    if (!CALL(error, clGetProgramBuildInfo, program->handle, id, CL_PROGRAM_BUILD_LOG, 0, NULL,
              &size))
        return false;
    program->log = allocate(size + 1, 1, error);
    return program->log && CALL(error, clGetProgramBuildInfo, program->handle, id,
                                CL_PROGRAM_BUILD_LOG, size + 1, program->log, NULL);
}

static bool read_kernel_names(Program *program, Error *error) {
    cl_program handle = program->handle;
    size_t count = 0, size = 0;
    cl_int status = clGetProgramInfo(handle, CL_PROGRAM_NUM_KERNELS, sizeof count, &count, NULL);
    /* A program may declare types and no kernel. Intel's runtime then reports that it is not
     * executable, and NVIDIA's must not be asked for the kernels' names. */
    if (status != CL_INVALID_PROGRAM_EXECUTABLE && !succeeded(error, status, "clGetProgramInfo"))
        return false;
    if (count && !CALL(error, clGetProgramInfo, handle, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size))
        return false;
    program->kernel_names = allocate(size + 1, 1, error);
    return program->kernel_names &&
           (!count || CALL(error, clGetProgramInfo, handle, CL_PROGRAM_KERNEL_NAMES, size + 1,
                           program->kernel_names, NULL));
}

bool program_spirv_versions(const Device *device, char *versions, size_t room, Error *error) {
    versions[0] = 0;
    bool knows =
        device->facts.opencl >= 210 || facts_have_extension(&device->facts, "cl_khr_il_program");
    return !knows ||
           CALL(error, clGetDeviceInfo, device->id, CL_DEVICE_IL_VERSION, room, versions, NULL);
}

static bool create_from_spirv(Program *program, ProgramCode code, Error *error) {
    const Device *device = program->object.device;
    cl_program (*create_with_il)(cl_context, const void *, size_t, cl_int *) =
        clCreateProgramWithIL;
    if (device->facts.opencl < 210 &&
        !device_find_function(device, "clCreateProgramWithILKHR", &create_with_il, error))
        return false;
    cl_int status = CL_SUCCESS;
    program->handle = create_with_il(device->context, code.bytes, code.length, &status);
    return succeeded(error, status, "clCreateProgramWithIL");
}

static bool create(Program *program, ProgramCode code, Error *error) {
    const Device *device = program->object.device;
    cl_int status = CL_SUCCESS;
    program->from_binary = code.form == CODE_BINARY;
    if (code.form == CODE_SPIRV)
        return create_from_spirv(program, code, error);
    if (code.form == CODE_BINARY) {
        const unsigned char *binary = (const unsigned char *)code.bytes;
        program->handle = clCreateProgramWithBinary(device->context, 1, &device->id, &code.length,
                                                    &binary, NULL, &status);
        return succeeded(error, status, "clCreateProgramWithBinary");
    }
    program->handle =
        clCreateProgramWithSource(device->context, 1, &code.bytes, &code.length, &status);
    return succeeded(error, status, "clCreateProgramWithSource");
}

static bool build(Program *program, const char *options, Error *error) {
    const Device *device = program->object.device;
    cl_int status = clBuildProgram(program->handle, 1, &device->id, options, NULL, NULL);
    if (status == CL_INVALID_BUILD_OPTIONS)
        return FAIL(error, ERROR_MISUSE,
                    "the compiler refuses the options \"%s\" (CL_INVALID_BUILD_OPTIONS)", options);
    program->built = status == CL_SUCCESS;
    /* NVIDIA reports its assembler's complaints, such as too much local memory, as a bad binary. */
    bool logged = status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BINARY;
    if (!logged && !succeeded(error, status, "clBuildProgram"))
        return false;
    return read_log(program, error) && (!program->built || read_kernel_names(program, error));
}

/* Uneven work-groups came with OpenCL C 2.0, and are optional in OpenCL 3.0. */
static bool find_uneven_groups(Program *program, CodeForm form, const char *options, Error *error) {
    const Device *device = program->object.device;
    bool modern =
        form == CODE_SPIRV || (strstr(options, "-cl-std=") && !strstr(options, "-cl-std=CL1"));
    cl_bool allowed =
        modern && device->facts.opencl >= 200 && !strstr(options, "-cl-uniform-work-group-size");
    if (allowed && device->facts.opencl >= 300 &&
        !CALL(error, clGetDeviceInfo, device->id, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT,
              sizeof allowed, &allowed, NULL))
        return false;
    program->uneven_groups = allowed;
    return true;
}

Program *program_build(Device *device, ProgramCode code, const char *options, Error *error) {
    Program *program = object_create(&program_class, device, 0, error);
    if (program && create(program, code, error) && build(program, options, error) &&
        find_uneven_groups(program, code.form, options, error))
        return program;
    object_release(program);
    return NULL;
}

bool program_binary_size(const Program *program, size_t *size, Error *error) {
    return CALL(error, clGetProgramInfo, program->handle, CL_PROGRAM_BINARY_SIZES, sizeof *size,
                size, NULL);
}

bool program_read_binary(const Program *program, void *binary, Error *error) {
    return CALL(error, clGetProgramInfo, program->handle, CL_PROGRAM_BINARIES, sizeof binary,
                &binary, NULL);
}

static AddressSpace space_of(cl_kernel_arg_address_qualifier qualifier) {
    switch (qualifier) {
    case CL_KERNEL_ARG_ADDRESS_GLOBAL:
        return SPACE_GLOBAL;
    case CL_KERNEL_ARG_ADDRESS_CONSTANT:
        return SPACE_CONSTANT;
    case CL_KERNEL_ARG_ADDRESS_LOCAL:
        return SPACE_LOCAL;
    default:
        return SPACE_PRIVATE;
    }
}

#define ASK_PARAMETER(what, into)                                                                  \
    CALL(error, clGetKernelArgInfo, kernel, index, what, sizeof(into), &(into), NULL)

static bool report_parameter(cl_kernel kernel, cl_uint index, ReportedParameter *parameter,
                             Error *error) {
    cl_kernel_arg_address_qualifier space = 0;
    *parameter = (ReportedParameter){0};
    cl_int status = clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                       &space, NULL);
    parameter->space = space_of(space);
    return status == CL_KERNEL_ARG_INFO_NOT_AVAILABLE ||
           (succeeded(error, status, "clGetKernelArgInfo") &&
            ASK_PARAMETER(CL_KERNEL_ARG_NAME, parameter->name) &&
            ASK_PARAMETER(CL_KERNEL_ARG_TYPE_NAME, parameter->type_name) &&
            ASK_PARAMETER(CL_KERNEL_ARG_ACCESS_QUALIFIER, parameter->access) &&
            ASK_PARAMETER(CL_KERNEL_ARG_TYPE_QUALIFIER, parameter->qualifiers));
}

bool program_report_parameters(const Program *program, const char *kernel, ReportedParameter *list,
                               size_t room, size_t *count, Error *error) {
    cl_int status = CL_SUCCESS;
    cl_kernel handle = clCreateKernel(program->handle, kernel, &status);
    if (!succeeded(error, status, "clCreateKernel"))
        return false;
    cl_uint total = 0;
    bool ok = CALL(error, clGetKernelInfo, handle, CL_KERNEL_NUM_ARGS, sizeof total, &total, NULL);
    for (cl_uint i = 0; ok && i < total && i < room; i++)
        ok = report_parameter(handle, i, &list[i], error);
    clReleaseKernel(handle);
    *count = total == 1 && room && strcmp(list[0].name, FILLER) == 0 ? 0 : total;
    return ok;
}

bool program_has_filler(cl_kernel kernel) {
    char name[sizeof FILLER] = "";
    return clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, sizeof name, name, NULL) ==
               CL_SUCCESS &&
           strcmp(name, FILLER) == 0;
}
