#include "capture/extensions.h"

#include "capture/settings.h"

#include <string.h>

enum { MAX_DRIVERS = 16 };

static Extensions drivers[MAX_DRIVERS];
static _Atomic size_t driver_count;
static _Atomic bool arguments_are_hidden;

/* Under cl_khr_icd, every object starts with the address of its driver's table of functions. */
static const void *dispatch_of(const void *object) {
    return object ? *(const void *const *)object : NULL;
}

/* An object that belongs to no known driver is passed to the first one, which will refuse it. */
const Extensions *extensions_of(const void *object) {
    for (size_t i = 0; i < driver_count; i++)
        if (drivers[i].dispatch == dispatch_of(object))
            return &drivers[i];
    return &drivers[0];
}

bool extensions_hide_arguments(void) {
    return arguments_are_hidden;
}

/* Looks up a platform's functions. False if there is no room for another driver. */
static bool add_driver(cl_platform_id platform) {
    Extensions driver = {.dispatch = dispatch_of(platform)};
#define FIND(name)                                                                                 \
    driver.name = __extension__(__typeof__(name) *)                                                \
        REAL(clGetExtensionFunctionAddressForPlatform)(platform, #name);
    EXTENSION_FUNCTIONS(FIND)
#undef FIND
    lock();
    bool known = driver_count > 0 && extensions_of(platform)->dispatch == driver.dispatch;
    bool fits = driver_count < MAX_DRIVERS;
    if (!known && fits) {
        drivers[driver_count] = driver;
        driver_count++;
    }
    unlock();
    return known || fits;
}

/* What the application gets for a function of that platform, which may be NULL if it is unknown. */
static void *hook_or_function(cl_platform_id platform, const char *wanted, void *function) {
#define OFFER(name)                                                                                \
    if (platform && strcmp(wanted, #name) == 0 && add_driver(platform))                            \
        return __extension__(void *) hook_##name;
    EXTENSION_FUNCTIONS(OFFER)
#undef OFFER
    if (strncmp(wanted, "clSetKernel", strlen("clSetKernel")) == 0)
        arguments_are_hidden = true;
    return function;
}

HOOK void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    void *function = REAL(clGetExtensionFunctionAddressForPlatform)(platform, name);
    return function ? hook_or_function(platform, name, function) : NULL;
}

static cl_platform_id platform_offering(const char *name, const void *function) {
    cl_platform_id platforms[MAX_DRIVERS];
    cl_uint count = 0;
    if (REAL(clGetPlatformIDs)(MAX_DRIVERS, platforms, &count) != CL_SUCCESS)
        return NULL;
    for (cl_uint i = 0; i < count && i < MAX_DRIVERS; i++)
        if (REAL(clGetExtensionFunctionAddressForPlatform)(platforms[i], name) == function)
            return platforms[i];
    return NULL;
}

HOOK void *clGetExtensionFunctionAddress(const char *name) {
    void *function = REAL(clGetExtensionFunctionAddress)(name);
    return function ? hook_or_function(platform_offering(name, function), name, function) : NULL;
}
