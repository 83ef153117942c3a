/* The application's kernel objects and their arguments, which OpenCL has no way to read back. As in
 * OpenCL, only one thread at a time may set the arguments of one. */
#ifndef HMEM_CAPTURE_KERNELS_H
#define HMEM_CAPTURE_KERNELS_H

#include "capture/objects.h"
#include "capture/programs.h"
#include "capture/sites.h"

typedef enum {
    ARGUMENT_UNSET,
    ARGUMENT_VALUE,
    ARGUMENT_EMPTY, /* a size with no value: local memory, or a NULL pointer */
    ARGUMENT_MEMORY,
    ARGUMENT_SAMPLER,
    ARGUMENT_SVM,
    ARGUMENT_USM
} ArgumentKind;

typedef struct {
    ArgumentKind kind;
    size_t size;      /* as the application gave it */
    void *object;     /* the buffer, image, sampler or address */
    size_t extent;    /* the bytes of memory that it gives the kernel */
    Span span;        /* where that memory lies; for an address, the whole allocation */
    uint64_t digest;  /* a hash of its place and its value, or of its memory's size and format */
    uint64_t version; /* no two settings of any arguments share one */
    void *value;
    size_t capacity; /* of `value` */
} Argument;

/* One call of clSetKernelExecInfo. */
typedef struct ExecInfo {
    struct ExecInfo *next;
    cl_kernel_exec_info name;
    size_t size;
    char value[];
} ExecInfo;

typedef struct {
    Handle handle;
    Program *program;            /* may be NULL */
    cl_program retained_program; /* only in a checking run */
    char *name;
    Site *_Atomic site; /* from its first launch */
    cl_uint count;
    Argument *arguments;
    ExecInfo *exec_info;
} Kernel;

void kernel_note_pointer(cl_kernel object, cl_uint index, ArgumentKind kind, const void *pointer);

/* Set on another object of the driver's what the application set on its own. */
cl_int argument_set(const Argument *argument, cl_kernel target, cl_uint index);
cl_int kernel_copy_exec_info(const Kernel *kernel, cl_kernel target);

#endif
