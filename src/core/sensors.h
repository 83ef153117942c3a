/* An NVIDIA GPU's clock and energy counter, through NVML. The library comes with the driver, so it
 * is loaded at run time, and hmem builds and runs without it. */
#ifndef HMEM_CORE_SENSORS_H
#define HMEM_CORE_SENSORS_H

#include "core/object.h"

/* It owns nothing: NVML stays loaded, as the driver's threads may outlive any one caller. */
typedef struct {
    void *gpu;
    unsigned max_mhz;
    int (*clock)(void *gpu, int domain, unsigned *mhz);
    int (*reasons)(void *gpu, unsigned long long *bits);
    int (*energy)(void *gpu, unsigned long long *millijoules); /* NULL in an old NVML */
} Sensors;

/* HMEM_NVML names another library than the driver's. A failure is always ERROR_UNSUPPORTED. */
bool sensors_open(const Device *device, Sensors *sensors, Error *error);

/* `reasons` are NVML's bits for what holds the clock down. */
bool sensors_read_clock(const Sensors *sensors, unsigned *mhz, uint64_t *reasons);

/* What the whole board has used since the driver was loaded. */
bool sensors_read_energy(const Sensors *sensors, double *joules);

#endif
