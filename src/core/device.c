#include "core/device.h"

#include <string.h>

bool device_find_function(const Device *device, const char *name, void *function, Error *error) {
    void *address = clGetExtensionFunctionAddressForPlatform(device->facts.platform_id, name);
    memcpy(function, &address, sizeof address);
    return address || FAIL(error, ERROR_UNSUPPORTED, "the driver has no %s", name);
}
