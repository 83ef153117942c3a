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
 * in is outside that search, and is found by its name. The handle is never closed, so the loader
 * is still there when the process ends. */
static void find_functions(void) {
    const char *path = NULL;
    dl_iterate_phdr(note_loader, &path);
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library || real_dlsym(RTLD_NEXT, "clGetPlatformIDs"))
        library = RTLD_NEXT;
#define FIND(name) functions.name = __extension__(__typeof__(name) *) real_dlsym(library, #name);
    HOOKED_FUNCTIONS(FIND)
    UNHOOKED_FUNCTIONS(FIND)
#undef FIND
    dlerror(); /* An older loader lacks some of them, which is no error of the application's. */
}

const Loader *loader(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_functions);
    return &functions;
}
