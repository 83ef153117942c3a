/* Launches one kernel through CUDA's driver, as NVIDIA's profiler does not see OpenCL's launches.
 *
 *     cuda-launch FOLDER DEVICE KERNEL KINDS GRID_X GRID_Y GRID_Z BLOCK_X BLOCK_Y BLOCK_Z
 *
 * FOLDER holds kernel.ptx, and a file of bytes for each argument, named by its number from 1. KINDS
 * has a letter for each: `v` for a value, `r` for an array, and `w` for one that is written back.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FOLDER = 1, DEVICE, KERNEL, KINDS, SIZES, WORDS = SIZES + 6, MOST_ARGUMENTS = 512 };

static void *driver;

static _Noreturn void fail(const char *what, const char *why) {
    printf("==ERROR== %s: %s\n", what, why); /* as the profiler marks its own */
    exit(1);
}

static void (*find(const char *name))(void) {
    void (*function)(void) = NULL;
    *(void **)&function = dlsym(driver, name);
    if (!function)
        fail(name, "CUDA's driver lacks it");
    return function;
}

static void check(const char *name, int status) {
    const char *meaning = "it failed";
    if (status == 0)
        return;
    ((int (*)(int, const char **))find("cuGetErrorString"))(status, &meaning);
    fail(name, meaning);
}

#define CUDA(name, parameters, ...) check(#name, ((int(*) parameters)find(#name))(__VA_ARGS__))

typedef struct {
    char name[24];
    char *bytes; /* followed by a zero */
    size_t size;
    uint64_t address;
} File;

static void read_file(File *file) {
    FILE *stream = fopen(file->name, "rb");
    if (!stream || fseek(stream, 0, SEEK_END) != 0)
        fail(file->name, "it cannot be read");
    file->size = (size_t)ftell(stream);
    file->bytes = calloc(file->size + 1, 1);
    if (!file->bytes || fseek(stream, 0, SEEK_SET) != 0 ||
        fread(file->bytes, 1, file->size, stream) != file->size)
        fail(file->name, "it cannot be read");
    fclose(stream);
}

static void write_back(File *file) {
    CUDA(cuMemcpyDtoH_v2, (void *, uint64_t, size_t), file->bytes, file->address, file->size);
    FILE *stream = fopen(file->name, "wb");
    if (!stream || fwrite(file->bytes, 1, file->size, stream) != file->size || fclose(stream) != 0)
        fail(file->name, "it cannot be written");
}

static void *load_kernel(int ordinal, const char *name) {
    static File ptx = {.name = "kernel.ptx"};
    int device = 0;
    void *context = NULL, *module = NULL, *kernel = NULL;
    read_file(&ptx);
    CUDA(cuInit, (unsigned), 0);
    CUDA(cuDeviceGet, (int *, int), &device, ordinal);
    CUDA(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CUDA(cuCtxSetCurrent, (void *), context);
    enum { GENERATE_LINE_INFO = 13 };
    CUDA(cuModuleLoadDataEx, (void **, const void *, unsigned, int *, void **), &module, ptx.bytes,
         1, &(int){GENERATE_LINE_INFO}, &(void *){(void *)1});
    CUDA(cuModuleGetFunction, (void **, void *, const char *), &kernel, module, name);
    return kernel;
}

int main(int count, char **words) {
    if (count != WORDS || strlen(words[KINDS]) > MOST_ARGUMENTS || chdir(words[FOLDER]) != 0)
        fail(words[0], "it is started by hmem itself");
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        fail("CUDA's driver cannot be loaded", dlerror());
    void *kernel = load_kernel((int)strtol(words[DEVICE], NULL, 10), words[KERNEL]);

    static File files[MOST_ARGUMENTS];
    static void *arguments[MOST_ARGUMENTS];
    const char *kinds = words[KINDS];
    for (size_t i = 0; kinds[i]; i++) {
        File *file = &files[i];
        snprintf(file->name, sizeof file->name, "%zu", i + 1);
        read_file(file);
        arguments[i] = file->bytes;
        if (kinds[i] != 'v') {
            CUDA(cuMemAlloc_v2, (uint64_t *, size_t), &file->address, file->size + 1);
            CUDA(cuMemcpyHtoD_v2, (uint64_t, void *, size_t), file->address, file->bytes,
                 file->size);
            arguments[i] = &file->address;
        }
    }

    unsigned sizes[6];
    for (int i = 0; i < 6; i++)
        sizes[i] = (unsigned)strtoul(words[SIZES + i], NULL, 10);
    CUDA(cuLaunchKernel,
         (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
          void **, void **),
         kernel, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], 0, NULL, arguments,
         NULL);
    CUDA(cuStreamSynchronize, (void *), NULL);
    for (size_t i = 0; kinds[i]; i++)
        if (kinds[i] == 'w')
            write_back(&files[i]);
    return 0;
}
