#include "capture/programs.h"

#include "capture/hash.h"
#include "capture/includes.h"
#include "capture/settings.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef void(CL_CALLBACK *Notify)(cl_program program, void *data);

static void clear_program(Handle *handle) {
    Program *program = (Program *)handle;
    free(program->source);
    substitutes_release(program->substitutes);
}

static Program *add_program(cl_program made, const char *form, bool replayable) {
    Program *program = handle_add(made, PROGRAM, sizeof *program, clear_program);
    if (program) {
        program->form = form;
        program->replayable = replayable;
    }
    return program;
}

/* Some applications count a string's final zero in its length, and drivers stop there. */
static char *joined(cl_uint count, const char **strings, const size_t *lengths) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    for (cl_uint i = 0; stream && i < count; i++)
        fwrite(strings[i], 1,
               lengths && lengths[i] ? strnlen(strings[i], lengths[i]) : strlen(strings[i]),
               stream);
    return stream && fclose(stream) == 0 ? text : NULL;
}

HOOK cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                          const size_t *lengths, cl_int *status) {
    cl_program made = REAL(clCreateProgramWithSource)(context, count, strings, lengths, status);
    Program *program = add_program(made, "source", true);
    if (program)
        program->source = joined(count, strings, lengths);
    return made;
}

HOOK cl_program clCreateProgramWithIL(cl_context context, const void *code, size_t size,
                                      cl_int *status) {
    cl_program made = REAL(clCreateProgramWithIL)(context, code, size, status);
    Program *program = add_program(made, "spirv", true);
    if (program)
        program->content = save_text(code, size);
    return made;
}

HOOK cl_program clCreateProgramWithBinary(cl_context context, cl_uint count,
                                          const cl_device_id *devices, const size_t *sizes,
                                          const unsigned char **binaries, cl_int *statuses,
                                          cl_int *status) {
    cl_program made =
        REAL(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, statuses, status);
    Program *program = add_program(made, "binary", false);
    if (program)
        program->content = hash_bytes(0, binaries[0], sizes[0]);
    return made;
}

HOOK cl_int clSetProgramSpecializationConstant(cl_program object, cl_uint id, size_t size,
                                               const void *value) {
    cl_int status = REAL(clSetProgramSpecializationConstant)(object, id, size, value);
    Program *program = status == CL_SUCCESS ? handle_find(object, PROGRAM) : NULL;
    if (program) {
        program->form = "specialized";
        program->replayable = false;
        program->content = hash_bytes(program->content + id, value, size);
    }
    return status;
}

/* The library that asked for a build, if it is one whose cache of binaries hmem turns off. */
static const char *caching_library(const void *caller) {
    Dl_info owner;
    if (!dladdr(caller, &owner) || !owner.dli_fname)
        return NULL;
    if (strstr(owner.dli_fname, "/libopencv_") || strstr(owner.dli_fname, "/cv2."))
        return "OpenCV";
    return strstr(owner.dli_fname, "/pyopencl/_cl.") ? "PyOpenCL" : NULL;
}

static uint64_t describe_options(Record *record, uint64_t hash, const char *options) {
    record_text(record, "options", options);
    return hash_bytes(hash, options, options ? strlen(options) : 0);
}

static void end_description(Record *record, const Program *program) {
    record_text(record, "form", program->form);
    record_hash(record, "identity", program->identity);
    record_end(record);
}

/* It comes before the build, whose callback may already make kernels. */
static void describe(cl_program object, Unit unit) {
    Program *program = handle_find(object, PROGRAM);
    if (!program)
        return;
    Record record;
    record_begin(&record, "program");
    if (program->source) {
        unit.text = program->source;
        program->identity = describe_unit(&record, &unit);
    } else {
        record_hash(&record, "text", program->content);
        program->identity = describe_options(&record, program->content, unit.options);
    }
    end_description(&record, program);
}

HOOK cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                           const char *options, Notify notify, void *data) {
    describe(program, (Unit){.options = options});
    uint64_t started = now();
    cl_int status = REAL(clBuildProgram)(program, count, devices, options, notify, data);
    journal_span("build", started, caching_library(__builtin_return_address(0)));
    return status;
}

HOOK cl_int clCompileProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                             const char *options, cl_uint header_count, const cl_program *headers,
                             const char **names, Notify notify, void *data) {
    EmbeddedHeader *embedded = calloc(header_count + 1, sizeof *embedded);
    Unit unit = {.options = options, .headers = embedded};
    for (cl_uint i = 0; embedded && headers && names && i < header_count; i++) {
        const Program *header = handle_find(headers[i], PROGRAM);
        if (header && header->source && names[i])
            embedded[unit.header_count++] = (EmbeddedHeader){names[i], header->source};
    }
    describe(program, unit);
    free(embedded);
    uint64_t started = now();
    cl_int status = REAL(clCompileProgram)(program, count, devices, options, header_count, headers,
                                           names, notify, data);
    journal_span("build", started, caching_library(__builtin_return_address(0)));
    return status;
}

static void describe_link(Program *program, const char *options, cl_uint count,
                          const cl_program *inputs) {
    Record record;
    record_begin(&record, "program");
    program->identity = describe_options(&record, count, options);
    record_open(&record, "parts", '[');
    for (cl_uint i = 0; i < count; i++) {
        const Program *part = handle_find(inputs[i], PROGRAM);
        uint64_t identity = part ? part->identity : 0;
        program->replayable &= part && part->replayable;
        program->identity = hash_bytes(program->identity, &identity, sizeof identity);
        record_hash(&record, NULL, identity);
    }
    record_close(&record, ']');
    end_description(&record, program);
}

HOOK cl_program clLinkProgram(cl_context context, cl_uint count, const cl_device_id *devices,
                              const char *options, cl_uint input_count, const cl_program *inputs,
                              Notify notify, void *data, cl_int *status) {
    uint64_t started = now();
    cl_program made = REAL(clLinkProgram)(context, count, devices, options, input_count, inputs,
                                          notify, data, status);
    journal_span("build", started, caching_library(__builtin_return_address(0)));
    Program *program = add_program(made, "linked", true);
    if (program)
        describe_link(program, options, input_count, inputs);
    return made;
}

HOOK cl_int clRetainProgram(cl_program program) {
    handle_retain(program, PROGRAM);
    return REAL(clRetainProgram)(program);
}

HOOK cl_int clReleaseProgram(cl_program program) {
    handle_release(program, PROGRAM);
    return REAL(clReleaseProgram)(program);
}
