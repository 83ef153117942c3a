#include "core/sampler.h"

cl_sampler sampler_get(Samplers *samplers, cl_context context, Sampler sampler, Error *error) {
    static const cl_addressing_mode modes[ADDRESS_MODES] = {
        CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT,
        CL_ADDRESS_NONE};
    cl_sampler *made = &samplers->made[sampler.address][sampler.linear][sampler.normalized];
    cl_int status = CL_SUCCESS;
    if (!*made)
        *made = clCreateSampler(context, sampler.normalized, modes[sampler.address],
                                sampler.linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &status);
    return succeeded(error, status, "clCreateSampler") ? *made : NULL;
}

void samplers_release(Samplers *samplers) {
    for (size_t address = 0; address < ADDRESS_MODES; address++)
        for (size_t i = 0; i < 4; i++)
            if (samplers->made[address][i / 2][i % 2])
                clReleaseSampler(samplers->made[address][i / 2][i % 2]);
}
