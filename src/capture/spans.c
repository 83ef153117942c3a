#include "capture/spans.h"

Span span_of_object(cl_mem object) {
    Span span = {.owner = object};
    cl_mem parent = NULL;
    cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
    void *host = NULL;
    (void)QUERY(clGetMemObjectInfo, object, CL_MEM_SIZE, span.bytes);
    (void)QUERY(clGetMemObjectInfo, object, CL_MEM_TYPE, type);
    (void)QUERY(clGetMemObjectInfo, object, CL_MEM_ASSOCIATED_MEMOBJECT, parent);
    if (parent && type != CL_MEM_OBJECT_BUFFER)
        return span_of_object(parent);
    if (parent) {
        size_t offset = 0;
        (void)QUERY(clGetMemObjectInfo, object, CL_MEM_OFFSET, offset);
        Span whole = span_of_object(parent);
        return (Span){whole.owner, whole.start + offset, span.bytes};
    }
    cl_mem_flags flags = 0;
    if (QUERY(clGetMemObjectInfo, object, CL_MEM_FLAGS, flags) && flags & CL_MEM_USE_HOST_PTR &&
        QUERY(clGetMemObjectInfo, object, CL_MEM_HOST_PTR, host))
        return (Span){NULL, (uintptr_t)host, span.bytes};
    return span;
}
