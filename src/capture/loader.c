#include "capture/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

static Loader functions;

bool is_loader(const char *path) {
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, "libOpenCL", strlen("libOpenCL")) == 0;
}

static int note_loader(struct dl_phdr_info *library, size_t size, void *path) {
    (void)size;
    if (!is_loader(library->dlpi_name))
        return 0;
    *(const char **)path = library->dlpi_name;
    return 1;
}

/* What the application would have bound to comes first. A loader that a plug-in or dlopen brought
 * in is outside that search, and is found by its name. Its handle is never closed, so the loader
 * is still there when the process ends. */
void *loader_function(const char *name) {
    void *function = real_dlsym(RTLD_NEXT, name);
    const char *path = NULL;
    if (!function && dl_iterate_phdr(note_loader, &path)) {
        void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
        function = library ? real_dlsym(library, name) : NULL;
    }
    dlerror(); /* A failed search here is no error of the application's. */
    return function;
}

static cl_int refuse(void) {
    return CL_INVALID_OPERATION;
}

static void *give_nothing(void) {
    return NULL;
}

/* Stands for a function that the loader lacks, so that a call fails and does not crash. */
static void *stand_in_for(const char *name) {
    static const char *const give_pointers[] = {"clCreate",   "clClone",      "clLink",
                                                "clSVMAlloc", "clEnqueueMap", "clGetExtension"};
    for (size_t i = 0; i < sizeof give_pointers / sizeof *give_pointers; i++)
        if (strncmp(name, give_pointers[i], strlen(give_pointers[i])) == 0)
            return __extension__(void *) give_nothing;
    return __extension__(void *) refuse;
}

static void *function_or_stand_in(const char *name) {
    void *function = loader_function(name);
    return function ? function : stand_in_for(name);
}

static void find_functions(void) {
#define FIND(name) functions.name = __extension__(__typeof__(name) *) function_or_stand_in(#name);
    HOOKED_FUNCTIONS(FIND)
    UNHOOKED_FUNCTIONS(FIND)
#undef FIND
}

const Loader *loader(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_functions);
    return &functions;
}
