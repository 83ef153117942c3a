#include "capture/usm.h"

#include "capture/settings.h"

enum { MAX_DRIVERS = 16 };

static UsmDriver drivers[MAX_DRIVERS];
static _Atomic size_t driver_count;

/* Under cl_khr_icd, every object starts with the address of its driver's table of functions. */
static const void *dispatch_of(const void *object) {
    return object ? *(const void *const *)object : NULL;
}

/* Any driver will do to refuse an object that is none of theirs. */
const UsmDriver *usm_driver_of(const void *object) {
    for (size_t i = 0; i < driver_count; i++)
        if (drivers[i].dispatch == dispatch_of(object))
            return &drivers[i];
    return &drivers[0];
}

bool usm_add_driver(cl_platform_id platform) {
    UsmDriver driver = {.dispatch = dispatch_of(platform)};
#define FIND(name, hook)                                                                           \
    driver.name = __extension__(__typeof__(name) *)                                                \
        REAL(clGetExtensionFunctionAddressForPlatform)(platform, #name);
    USM_FUNCTIONS(FIND)
#undef FIND
    lock();
    bool known = driver_count > 0 && usm_driver_of(platform)->dispatch == driver.dispatch;
    bool fits = driver_count < MAX_DRIVERS;
    if (!known && fits) {
        drivers[driver_count] = driver;
        driver_count++;
    }
    unlock();
    return known || fits;
}

cl_int usm_set_argument(cl_kernel kernel, cl_uint index, const void *pointer) {
    return usm_driver_of(kernel)->clSetKernelArgMemPointerINTEL(kernel, index, pointer);
}

cl_int usm_read(cl_command_queue queue, void *to, const void *from, size_t size) {
    return usm_driver_of(queue)->clEnqueueMemcpyINTEL(queue, CL_TRUE, to, from, size, 0, NULL,
                                                      NULL);
}
