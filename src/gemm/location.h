/* Where a call's arrays really lie, which decides what kernels may assume about them. */
#ifndef HMEM_GEMM_LOCATION_H
#define HMEM_GEMM_LOCATION_H

#include "gemm/call.h"

typedef struct {
    cl_mem root;  /* the buffer that it is or is part of; NULL if it has an address */
    size_t start; /* bytes into the root, or else the address */
    cl_mem_flags flags;
} Location;

/* Follows a sub-buffer to its parent, and a buffer over the application's memory to its address. */
bool location_of_buffer(cl_mem buffer, Location *location, Error *error);

/* Refuses a simplified call whose result would overwrite an input, and tells its request how the
 * arrays may be accessed. `names` has a letter for each matrix. */
bool locations_check(Call *call, const Location location[MATRICES], const char *names,
                     Error *error);

#endif
