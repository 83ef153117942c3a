/* What an application finds when it looks for OpenCL's functions itself: the hooks where it would
 * have found its loader's, and nothing where it would have found nothing.
 *
 * The Makefile compiles this file with optimisation and without sanitizers, whatever the flags. The
 * C library tells what RTLD_NEXT and RTLD_DEFAULT mean from the caller's return address, so the
 * last call in dlsym must be a jump. And a sanitizer calls dlsym before it is ready itself. */
#include "capture/loader.h"
#include "capture/symbols.h"

#include <dlfcn.h>
#include <string.h>

typedef void *Dlsym(void *library, const char *name);
typedef void *Dlvsym(void *library, const char *name, const char *version);

static Dlsym *next_dlsym(void) {
    static Dlsym *_Atomic next;
    if (!next)
        next = __extension__(Dlsym *) symbols_next("dlsym");
    return next;
}

static Dlvsym *next_dlvsym(void) {
    static Dlvsym *_Atomic next;
    if (!next)
        next = __extension__(Dlvsym *) symbols_next("dlvsym");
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
    if (name[0] != 'c' || name[1] != 'l')
        return NULL;
    for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++)
        if (strcmp(hooks[i].name, name) == 0)
            return __extension__(void *) hooks[i].function;
    return NULL;
}

/* The start of the library that holds an address, if that library is a loader. */
static const void *loader_holding(const void *address) {
    Dl_info owner;
    if (!dladdr(address, &owner) || !owner.dli_fname || !is_loader(owner.dli_fname))
        return NULL;
    return owner.dli_fbase;
}

/* Whether the caller may have the hook in place of a function that it has looked up. A loader must
 * get its drivers' own functions. So must a library that forwards calls to the loader, if the hook
 * calls that library: the two would call each other for ever. */
static bool may_have_hook(const char *name, const void *function, const void *caller) {
    if (!function || !loader_holding(function))
        return false;
    const void *target = loader_function(name);
    if (target == function)
        return true;
    const void *other_loader = loader_holding(target);
    return other_loader && other_loader != loader_holding(caller);
}

static bool is_hook_without_function(const char *name, const void *address) {
    return address && address == hook_named(name) && !loader_function(name);
}

HOOK void *dlsym(void *restrict library, const char *restrict name) {
    void *hook = hook_named(name);
    if (hook) {
        bool is_search = library == RTLD_NEXT || library == RTLD_DEFAULT;
        void *found = is_search ? hook : real_dlsym(library, name);
        if (is_hook_without_function(name, found))
            return real_dlsym(RTLD_NEXT, name); /* This fails, and sets what dlerror says. */
        if (!is_search && may_have_hook(name, found, __builtin_return_address(0)))
            return hook;
    }
    return next_dlsym()(library, name);
}

/* The hooks have no version, so dlvsym would never find one by itself. */
HOOK void *dlvsym(void *restrict library, const char *restrict name, const char *restrict version) {
    void *hook = library == RTLD_NEXT ? NULL : hook_named(name);
    if (hook &&
        may_have_hook(name, next_dlvsym()(library, name, version), __builtin_return_address(0)))
        return hook;
    return next_dlvsym()(library, name, version);
}

/* A program may test a weak reference to learn whether OpenCL is installed. The dynamic linker has
 * bound that reference to a hook by now, even if there is no loader behind it. */
__attribute__((constructor)) static void hide_hooks_without_functions(void) {
    symbols_unbind_weak(is_hook_without_function);
}
