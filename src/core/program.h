/* Programs built from source, from SPIR-V, or from a binary that their driver made. */
#ifndef HMEM_CORE_PROGRAM_H
#define HMEM_CORE_PROGRAM_H

#include "core/object.h"

typedef struct {
    Object object;
    cl_program handle;
    bool built; /* if not, the log says why */
    bool from_binary;
    bool uneven_groups; /* the last work-group of a launch may be smaller than the others */
    char *log;
    char *kernel_names; /* separated by semicolons */
} Program;

/* Drivers trust a binary, so it must be their own. */
typedef enum { CODE_SOURCE, CODE_SPIRV, CODE_BINARY } CodeForm;

typedef struct {
    const char *bytes;
    size_t length;
    CodeForm form;
} ProgramCode;

typedef enum { SPACE_PRIVATE, SPACE_GLOBAL, SPACE_CONSTANT, SPACE_LOCAL } AddressSpace;

/* What the driver says of one parameter of a kernel. A name that it does not give is empty. */
typedef struct {
    char name[1024], type_name[1024];
    AddressSpace space;
    cl_kernel_arg_access_qualifier access;
    cl_kernel_arg_type_qualifier qualifiers;
} ReportedParameter;

/* The versions that the device takes, such as "SPIR-V_1.0 SPIR-V_1.2"; empty if none. */
bool program_spirv_versions(const Device *device, char *versions, size_t room, Error *error);

/* Source that does not compile is no error here, as the caller needs the log. */
Program *program_build(Device *device, ProgramCode code, const char *options, Error *error);

/* What the driver made of a built program: PTX, on NVIDIA. Ask for the size first. */
bool program_binary_size(const Program *program, size_t *size, Error *error);
bool program_read_binary(const Program *program, void *binary, Error *error);

/* Fills in the first `room` parameters of the kernel of that name, and counts them all. */
bool program_report_parameters(const Program *program, const char *kernel, ReportedParameter *list,
                               size_t room, size_t *count, Error *error);

/* Whether a kernel's first parameter is the one that lua/hmem/program/compiler.lua adds, which
 * scripts must not see. */
bool program_has_filler(cl_kernel kernel);

#endif
