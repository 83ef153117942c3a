/* A stand-in for NVML, for HMEM_NVML. Its second GPU is named $MOCK_NAME, and draws 300 W by a
 * counter that moves every 20 ms. With $MOCK_REASONS, its clock falls at the third reading. With
 * $MOCK_STUCK the counter stands still, and with $MOCK_STATUS the library does not start. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int gpus[2];
static unsigned readings;

static unsigned long setting(const char *name) {
    const char *value = getenv(name);
    return value ? strtoul(value, NULL, 0) : 0;
}

int nvmlInit_v2(void) {
    return (int)setting("MOCK_STATUS");
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 2;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **gpu) {
    *gpu = &gpus[index];
    return 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **gpu) {
    (void)uuid, (void)gpu;
    return 6; /* not found */
}

int nvmlDeviceGetName(void *gpu, char *name, unsigned size) {
    const char *own = getenv("MOCK_NAME");
    snprintf(name, size, "%s", gpu == &gpus[1] && own ? own : "another");
    return 0;
}

int nvmlDeviceGetMaxClockInfo(void *gpu, int domain, unsigned *mhz) {
    (void)domain;
    *mhz = 1980;
    return gpu != &gpus[1];
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void *gpu, unsigned long long *bits) {
    *bits = ++readings >= 3 ? setting("MOCK_REASONS") : 0;
    return gpu != &gpus[1];
}

int nvmlDeviceGetClockInfo(void *gpu, int domain, unsigned *mhz) {
    (void)domain;
    *mhz = readings >= 3 && setting("MOCK_REASONS") ? 1485 : 1980;
    return gpu != &gpus[1];
}

int nvmlDeviceGetTotalEnergyConsumption(void *gpu, unsigned long long *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long steps = now.tv_sec * 50 + now.tv_nsec / 20000000;
    *millijoules = setting("MOCK_STUCK") ? 1 : (unsigned long long)steps * 6000;
    return gpu != &gpus[1];
}
