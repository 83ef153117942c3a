/* Samplers. There are so few that a device keeps each one that is used, and none has a lifetime. */
#ifndef HMEM_CORE_SAMPLER_H
#define HMEM_CORE_SAMPLER_H

#include "core/error.h"

typedef enum {
    ADDRESS_CLAMP_TO_EDGE,
    ADDRESS_CLAMP,
    ADDRESS_REPEAT,
    ADDRESS_MIRRORED_REPEAT,
    ADDRESS_NONE,
    ADDRESS_MODES,
} AddressMode;

typedef struct {
    AddressMode address;
    bool linear, normalized;
} Sampler;

typedef struct {
    cl_sampler made[ADDRESS_MODES][2][2];
} Samplers;

cl_sampler sampler_get(Samplers *samplers, cl_context context, Sampler sampler, Error *error);
void samplers_release(Samplers *samplers);

#endif
