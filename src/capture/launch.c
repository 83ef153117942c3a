#include "capture/launch.h"

#include <stdio.h>

cl_int launch_enqueue(const Launch *launch, cl_kernel kernel, cl_event *event) {
    return REAL(clEnqueueNDRangeKernel)(launch->queue->handle.object, kernel, launch->dimensions,
                                        launch->offset, launch->global, launch->group,
                                        launch->wait_count, launch->waits, event);
}

static void print_sizes(FILE *stream, const char *name, const size_t *sizes, cl_uint dimensions) {
    fprintf(stream, " %s=%s", name, sizes ? "" : "auto");
    for (cl_uint i = 0; sizes && i < dimensions; i++)
        fprintf(stream, "%s%zu", i ? "x" : "", sizes[i]);
}

char *launch_facts(const Launch *launch) {
    static const size_t no_offset[3];
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    print_sizes(stream, "global", launch->global, launch->dimensions);
    print_sizes(stream, "group", launch->group, launch->dimensions);
    print_sizes(stream, "offset", launch->offset ? launch->offset : no_offset, launch->dimensions);
    for (cl_uint i = 0; i < launch->kernel->count; i++) {
        const Argument *argument = &launch->kernel->arguments[i];
        if (argument->kind != ARGUMENT_VALUE) {
            fprintf(stream, " %u:%zu", i + 1, argument->extent);
            continue;
        }
        fprintf(stream, " %u=", i + 1);
        for (size_t at = 0; at < argument->size; at++)
            fprintf(stream, "%02x", ((const unsigned char *)argument->value)[at]);
    }
    fputc(' ', stream);
    return fclose(stream) == 0 ? text : NULL;
}
