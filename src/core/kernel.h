/* A kernel, its declared signature, and the arguments bound to it. */
#ifndef HMEM_CORE_KERNEL_H
#define HMEM_CORE_KERNEL_H

#include "core/event.h"
#include "core/memory_kind.h"
#include "core/program.h"

typedef enum {
    PARAMETER_VALUE,
    PARAMETER_ARRAY,
    PARAMETER_SCRATCH,
    PARAMETER_IMAGE,
    PARAMETER_SAMPLER,
    PARAMETER_OPAQUE, /* such as a pipe, for which hmem has no value */
} ParameterKind;

/* The first part is its declaration, which the kernel's maker fills in. Longer names are cut. */
typedef struct {
    char name[128], type_name[128];
    ParameterKind kind;
    AddressSpace space;
    bool read_only;
    bool signless; /* its integers may be signed or not */

    bool bound;
    Memory *memory;
    Access access;
    size_t scratch_bytes;
    void *value; /* a copy, in case it must be passed again */
    size_t value_bytes;
    const MemoryKind *last_kind; /* of the memory that the handle has had here */
} Parameter;

typedef struct {
    Object object;
    cl_kernel handle;
    char *symbol;     /* its name to the driver */
    const char *name; /* as the user wrote it */
    size_t max_group, required_group[3];
    cl_ulong own_local_bytes; /* of the `local` variables that it declares */
    size_t local_limit;
    bool uneven_groups; /* its global size need not be a multiple of its work-group */
    size_t last_group;  /* work-items a group in its last launch; 0 if the runtime chose */
    bool sampled;       /* a launch of it has been part of a sample */
    size_t parameter_count;
    Parameter *parameters;
    Use *uses;                     /* room for one launch's */
    cl_command_queue device_queue; /* if it enqueues kernels itself */
} Kernel;

/* PoCL renames each built-in function with a macro, which also hits a user's `dot` or `step`. */
const char *name_as_written(const char *symbol);

/* `declared` has the declarations of its `count` parameters, with nothing bound. */
Kernel *kernel_create(const Program *program, const char *symbol, const Parameter *declared,
                      size_t count, Error *error);

bool kernel_set_value(Kernel *kernel, size_t index, const void *value, size_t size, Error *error);
bool kernel_set_memory(Kernel *kernel, size_t index, Memory *memory, Access access, Error *error);
bool kernel_set_null(Kernel *kernel, size_t index, Error *error);
bool kernel_set_scratch(Kernel *kernel, size_t index, size_t bytes, Error *error);
void kernel_unset(Kernel *kernel, size_t index);

/* Checks that the kernel is ready to launch, and appends its arrays to `uses`. */
bool kernel_list_uses(const Kernel *kernel, Use *uses, size_t *count, Error *error);

/* With the arguments that are bound now. */
typedef struct {
    cl_ulong local_bytes, private_bytes, constant_bytes, spill_bytes;
    bool knows_spills;
    size_t group_multiple;
    size_t group; /* the one that it requires or last had, or 0 */
} KernelUsage;

bool kernel_usage(const Kernel *kernel, KernelUsage *usage, Error *error);

#endif
