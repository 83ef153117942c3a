#include "gemm/location.h"

#include "gemm/overlap.h"

#include <stdint.h>

#define ASK(what, type, into)                                                                      \
    CALL(error, clGetMemObjectInfo, buffer, what, sizeof(type), into, NULL)

bool location_of_buffer(cl_mem buffer, Location *location, Error *error) {
    cl_mem parent = NULL;
    size_t offset = 0;
    if (!ASK(CL_MEM_FLAGS, cl_mem_flags, &location->flags) ||
        !ASK(CL_MEM_ASSOCIATED_MEMOBJECT, cl_mem, &parent) ||
        (parent && !ASK(CL_MEM_OFFSET, size_t, &offset)))
        return false;
    if (parent)
        buffer = parent;
    void *address = NULL;
    if ((location->flags & CL_MEM_USE_HOST_PTR) && !ASK(CL_MEM_HOST_PTR, void *, &address))
        return false;
    location->root = address ? NULL : buffer;
    location->start = (uintptr_t)address + offset;
    return true;
}

bool locations_check(Call *call, const Location location[MATRICES], const char *names,
                     Error *error) {
    Request *request = &call->request;
    const Location *c = &location[MATRIX_C];
    size_t size = call_element_size(call);
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        const Location *own = &location[matrix];
        if (!call_uses(call, matrix))
            continue;
        if (own->start % size != 0)
            return FAIL(error, ERROR_MISUSE, "%c's address is no multiple of %zu bytes",
                        names[matrix], size);
        if (matrix != MATRIX_C && own->root == c->root &&
            overlaps_result(call, c->start / size, matrix, own->start / size))
            return FAIL(error, ERROR_MISUSE,
                        "c shares elements with %c, and a product cannot overwrite one of its "
                        "inputs",
                        names[matrix]);
        if (own->start % (4 * size) != 0)
            request->aligned = false;
    }
    request->write_only = c->flags & CL_MEM_WRITE_ONLY;
    return !request->write_only || call->beta == 0 ||
           FAIL(error, ERROR_MISUSE, "c must be read, but is CL_MEM_WRITE_ONLY");
}
