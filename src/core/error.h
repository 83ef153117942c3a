/* How the core reports failure: a function returns false (or NULL) and fills in an Error. */
#ifndef HMEM_CORE_ERROR_H
#define HMEM_CORE_ERROR_H

#include <CL/cl.h>
#include <stdbool.h>

/* The kind decides what a runner does: skip the case, retry it alone, or fail it. */
typedef enum {
    ERROR_MISUSE,
    ERROR_UNSUPPORTED,
    ERROR_MEMORY,
    ERROR_INPUT,
    ERROR_RUNTIME,
    ERROR_CANCELLED,
    ERROR_WRONG_RESULT,
} ErrorKind;

typedef struct {
    ErrorKind kind;
    cl_int status; /* the driver's, if one of its calls failed; else 0 */
    char message[400];
} Error;

__attribute__((format(printf, 3, 4))) void error_set(Error *error, ErrorKind kind,
                                                     const char *format, ...);
void error_set_status(Error *error, cl_int status, const char *call);
const char *status_name(cl_int status);

/* For `return FAIL(...)`. A macro, so that compilers and analysers see that it is false. */
#define FAIL(...) (error_set(__VA_ARGS__), false)

static inline bool succeeded(Error *error, cl_int status, const char *call) {
    if (status != CL_SUCCESS)
        error_set_status(error, status, call);
    return status == CL_SUCCESS;
}

/* Calls an OpenCL function that returns its status, and names it if it fails. */
#define CALL(error, function, ...) succeeded(error, function(__VA_ARGS__), #function)

/* Zeroed host memory, or NULL and an error. */
void *allocate(size_t count, size_t size, Error *error);

#endif
