#include "capture/substitutes.h"

#include "capture/journal.h"
#include "capture/settings.h"
#include "capture/spool.h"

#include <stdlib.h>
#include <string.h>

#define SPIRV_MAGIC "\x03\x02\x23\x07"

static cl_program create_program(const Build *build, cl_context context) {
    if (build->source)
        return REAL(clCreateProgramWithSource)(context, 1, &(const char *){build->source}, NULL,
                                               NULL);
    size_t size = 0;
    char *code = read_file(build->path, &size);
    if (!code)
        return NULL;
    cl_program program;
    if (strncmp(code, SPIRV_MAGIC, strlen(SPIRV_MAGIC)) == 0)
        program = REAL(clCreateProgramWithIL)(context, code, size, NULL);
    else
        program = REAL(clCreateProgramWithSource)(context, 1, &(const char *){code}, &size, NULL);
    free(code);
    return program;
}

static cl_kernel create_kernel(cl_program program, const char *name) {
    cl_kernel kernel = REAL(clCreateKernel)(program, name, NULL);
    char *prefixed = NULL;
    if (!kernel && asprintf(&prefixed, POCL_PREFIX "%s", name) >= 0) {
        kernel = REAL(clCreateKernel)(program, prefixed, NULL);
        free(prefixed);
    }
    return kernel;
}

static cl_kernel build_kernel(const Build *build, cl_context context, cl_device_id device) {
    uint64_t started = now();
    cl_program program = create_program(build, context);
    if (!program)
        return NULL;
    cl_kernel kernel = NULL;
    if (REAL(clBuildProgram)(program, 1, &device, build->options, NULL, NULL) == CL_SUCCESS)
        kernel = create_kernel(program, build->kernel);
    REAL(clReleaseProgram)(program);
    journal_span("build", started, "hmem");
    return kernel;
}

static Substitute *find(Substitute *list, const Build *build, cl_device_id device) {
    while (list && (list->build != build || list->device != device))
        list = list->next;
    return list;
}

/* A driver may run a callback inside an enqueue call, and that may launch the same kernel. */
static void make_recursive(pthread_mutex_t *mutex) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

Substitute *substitute_for(Substitute *_Atomic *list, const Build *build, cl_context context,
                           cl_device_id device, cl_uint argument_count) {
    static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;
    Substitute *found = find(*list, build, device);
    if (!found) {
        pthread_mutex_lock(&building);
        found = find(*list, build, device);
        if (!found && (found = calloc(1, sizeof *found + argument_count * sizeof(uint64_t)))) {
            found->next = *list;
            found->build = build;
            found->device = device;
            found->kernel = build_kernel(build, context, device);
            make_recursive(&found->use);
            *list = found;
        }
        pthread_mutex_unlock(&building);
    }
    return found && found->kernel ? found : NULL;
}

void substitutes_release(Substitute *list) {
    for (Substitute *next; list; list = next) {
        next = list->next;
        if (list->kernel)
            REAL(clReleaseKernel)(list->kernel);
        pthread_mutex_destroy(&list->use);
        free(list);
    }
}
