#include "core/sensors.h"

#include "core/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NVML_SUCCESS = 0, NVML_CLOCK_SM = 1 };

typedef struct {
    int (*start)(void);
    int (*count)(unsigned *count);
    int (*by_index)(unsigned index, void **gpu);
    int (*by_uuid)(const char *uuid, void **gpu);
    int (*name)(void *gpu, char *name, unsigned size);
    int (*max_clock)(void *gpu, int domain, unsigned *mhz);
} Lookups;

static bool find(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static bool find_functions(void *library, Lookups *nvml, Sensors *sensors) {
    find(library, "nvmlDeviceGetTotalEnergyConsumption", &sensors->energy);
    return find(library, "nvmlInit_v2", &nvml->start) &&
           find(library, "nvmlDeviceGetCount_v2", &nvml->count) &&
           find(library, "nvmlDeviceGetHandleByIndex_v2", &nvml->by_index) &&
           find(library, "nvmlDeviceGetHandleByUUID", &nvml->by_uuid) &&
           find(library, "nvmlDeviceGetName", &nvml->name) &&
           find(library, "nvmlDeviceGetMaxClockInfo", &nvml->max_clock) &&
           find(library, "nvmlDeviceGetClockInfo", &sensors->clock) &&
           (find(library, "nvmlDeviceGetCurrentClocksEventReasons", &sensors->reasons) ||
            find(library, "nvmlDeviceGetCurrentClocksThrottleReasons", &sensors->reasons));
}

/* OpenCL and NVML number the GPUs differently, and only a UUID tells two of one model apart. */
static bool find_by_uuid(const Lookups *nvml, const Device *device, void **gpu) {
    unsigned char bytes[CL_UUID_SIZE_KHR];
    if (!facts_have_extension(&device->facts, "cl_khr_device_uuid") ||
        clGetDeviceInfo(device->id, CL_DEVICE_UUID_KHR, sizeof bytes, bytes, NULL) != CL_SUCCESS)
        return false;
    char uuid[48] = "GPU";
    for (size_t i = 0, used = strlen(uuid); i < sizeof bytes; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        used += (size_t)snprintf(uuid + used, sizeof uuid - used, "%s%02x", starts_group ? "-" : "",
                                 bytes[i]);
    }
    return nvml->by_uuid(uuid, gpu) == NVML_SUCCESS;
}

static bool find_only_namesake(const Lookups *nvml, const Device *device, void **gpu) {
    unsigned count = 0, namesakes = 0;
    if (nvml->count(&count) != NVML_SUCCESS)
        return false;
    for (unsigned i = 0; i < count; i++) {
        void *candidate = NULL;
        char name[sizeof device->facts.name] = "";
        if (nvml->by_index(i, &candidate) == NVML_SUCCESS &&
            nvml->name(candidate, name, sizeof name - 1) == NVML_SUCCESS &&
            strcmp(name, device->facts.name) == 0) {
            *gpu = candidate;
            namesakes++;
        }
    }
    return namesakes == 1;
}

bool sensors_open(const Device *device, Sensors *sensors, Error *error) {
    const char *chosen = getenv("HMEM_NVML");
    bool is_chosen = chosen && chosen[0];
    if (!is_chosen && !device->facts.nvidia_major)
        return FAIL(error, ERROR_UNSUPPORTED, "hmem reads only an NVIDIA GPU's sensors");
    void *library = dlopen(is_chosen ? chosen : "libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return FAIL(error, ERROR_UNSUPPORTED, "NVML does not load: %s", dlerror());
    Lookups nvml;
    if (!find_functions(library, &nvml, sensors))
        return FAIL(error, ERROR_UNSUPPORTED, "NVML lacks a function: %s", dlerror());
    int status = nvml.start();
    if (status != NVML_SUCCESS)
        return FAIL(error, ERROR_UNSUPPORTED, "NVML does not start (error %d)", status);
    if (!find_by_uuid(&nvml, device, &sensors->gpu) &&
        !find_only_namesake(&nvml, device, &sensors->gpu))
        return FAIL(error, ERROR_UNSUPPORTED, "NVML cannot tell which GPU is %s",
                    device->facts.name);
    if (nvml.max_clock(sensors->gpu, NVML_CLOCK_SM, &sensors->max_mhz) != NVML_SUCCESS)
        sensors->max_mhz = device->facts.clock_mhz;
    return true;
}

bool sensors_read_clock(const Sensors *sensors, unsigned *mhz, uint64_t *reasons) {
    unsigned long long bits = 0;
    *reasons = sensors->reasons(sensors->gpu, &bits) == NVML_SUCCESS ? bits : 0;
    return sensors->clock(sensors->gpu, NVML_CLOCK_SM, mhz) == NVML_SUCCESS;
}

bool sensors_read_energy(const Sensors *sensors, double *joules) {
    unsigned long long millijoules = 0;
    if (!sensors->energy || sensors->energy(sensors->gpu, &millijoules) != NVML_SUCCESS)
        return false;
    *joules = (double)millijoules / 1000;
    return true;
}
