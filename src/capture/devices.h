/* The devices that the application has queues on, and how long each one was busy. */
#ifndef HMEM_CAPTURE_DEVICES_H
#define HMEM_CAPTURE_DEVICES_H

#include "capture/ledger.h"
#include "capture/loader.h"

typedef struct Device Device;

/* Returns the same Device for the same id until the process ends, or NULL if memory ran out. */
Device *device_for(cl_device_id id);

const char *device_name(const Device *device);
const char *device_driver(const Device *device); /* its version */
size_t device_max_group(const Device *device);

bool device_is_cpu(const Device *device);

/* What the journal calls it. */
uint64_t device_number(const Device *device);

/* Adds a command's time on the device's clock. Commands that ran side by side count once. */
void device_was_busy(Device *device, uint64_t start, uint64_t finish);

#endif
