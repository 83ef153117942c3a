/* An application that opens the loader with dlopen asks dlsym for each function, and gets the hook.
 *
 * The Makefile compiles this file with optimisation and without sanitizers, whatever the flags. The
 * C library tells what RTLD_NEXT and RTLD_DEFAULT mean from the caller's return address, so the
 * last call in dlsym must be a jump. And a sanitizer calls dlsym before it is ready itself. */
#include "capture/loader.h"

#include <dlfcn.h>
#include <string.h>

typedef void *Dlsym(void *library, const char *name);

static Dlsym *next_dlsym(void) {
    /* The version since glibc 2.34, then the earlier ones of x86-64, and of Arm and POWER. */
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static Dlsym *_Atomic next;
    for (size_t i = 0; !next && i < sizeof versions / sizeof *versions; i++)
        next = __extension__(Dlsym *) dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return next;
}

void *real_dlsym(void *library, const char *name) {
    void *volatile symbol = next_dlsym()(library, name); /* No jump: RTLD_NEXT means after here. */
    return symbol;
}

static void *hook_named(const char *name) {
#define ENTRY(function) {#function, (void (*)(void))(function)},
    static const struct {
        const char *name;
        void (*function)(void);
    } hooks[] = {HOOKED_FUNCTIONS(ENTRY)};
#undef ENTRY
    for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++)
        if (strcmp(hooks[i].name, name) == 0)
            return __extension__(void *) hooks[i].function;
    return NULL;
}

/* The loader asks each driver for functions of the same names, and must get the driver's own. */
__attribute__((noinline)) static void *find_opencl_symbol(void *library, const char *name) {
    void *symbol = real_dlsym(library, name), *hook = symbol ? hook_named(name) : NULL;
    Dl_info owner;
    return hook && dladdr(symbol, &owner) && is_loader(owner.dli_fname) ? hook : symbol;
}

HOOK void *dlsym(void *restrict library, const char *restrict name) {
    if (library != RTLD_NEXT && library != RTLD_DEFAULT && name[0] == 'c' && name[1] == 'l')
        return find_opencl_symbol(library, name);
    return next_dlsym()(library, name);
}
