/* Whether a change may be used for a launch. These run at every launch, and so they ask the driver
 * nothing. Those that return a string give NULL, or a code that says why not. */
#ifndef HMEM_CAPTURE_CONDITIONS_H
#define HMEM_CAPTURE_CONDITIONS_H

#include "capture/plan.h"

/* The device, and what the plan gives as the change's `when`. */
const char *conditions_unmet(const Change *change, const Launch *launch);

/* Whether all the memory that the launch can reach is memory that the library knows. */
const char *conditions_unknown_memory(const Change *change, const Launch *launch);

/* The launch_key, with the padding of values left out. */
uint64_t conditions_key(const Change *change, const Launch *launch);

/* Whether the launch is like one on which the change passed a checking run. */
const char *conditions_unlike_passed(const Change *change, const Launch *launch);

bool conditions_suit_device(const Change *change, const Device *device);

#endif
