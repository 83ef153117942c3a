#include "capture/allocations.h"

#include "capture/loader.h"
#include "capture/quiet.h"
#include "capture/settings.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *tree;
/* Every allocation so far lies between these. */
static _Atomic uintptr_t lowest = UINTPTR_MAX, highest;

/* Ranges that overlap are equal. */
static int by_range(const void *a, const void *b) {
    const Allocation *left = a, *right = b;
    if ((uintptr_t)left->start + left->bytes <= (uintptr_t)right->start)
        return -1;
    return (uintptr_t)left->start >= (uintptr_t)right->start + right->bytes;
}

static void remove_overlapping(const Allocation *range) {
    for (Allocation **node; (node = tfind(range, &tree, by_range));) {
        Allocation *old = *node;
        tdelete(old, &tree, by_range);
        free(old);
    }
}

void *allocation_add(void *start, size_t bytes, const char *kind) {
    Allocation *allocation = start && bytes ? malloc(sizeof *allocation) : NULL;
    if (!allocation)
        return start;
    *allocation = (Allocation){start, bytes, kind};
    lock();
    lowest = (uintptr_t)start < lowest ? (uintptr_t)start : lowest;
    highest = (uintptr_t)start + bytes > highest ? (uintptr_t)start + bytes : highest;
    remove_overlapping(allocation);
    if (!tsearch(allocation, &tree, by_range))
        free(allocation);
    unlock();
    return start;
}

void allocation_remove(void *start) {
    lock();
    remove_overlapping(&(Allocation){.start = start, .bytes = 1});
    unlock();
}

bool allocation_find(const void *address, Allocation *found) {
    if ((uintptr_t)address < lowest || (uintptr_t)address >= highest)
        return false;
    lock();
    Allocation **node = tfind(&(Allocation){.start = (char *)address, .bytes = 1}, &tree, by_range);
    if (node && found)
        *found = **node;
    unlock();
    return node;
}

bool allocations_exist(void) {
    return highest != 0;
}

bool holds_pointers(const void *data, size_t size) {
    for (size_t at = 0; highest && at + sizeof(void *) <= size; at += sizeof(void *)) {
        const void *word;
        memcpy(&word, (const char *)data + at, sizeof word);
        if (allocation_find(word, NULL))
            return true;
    }
    return false;
}

HOOK void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    void *start = REAL(clSVMAlloc)(context, flags, size, alignment);
    bool is_fine = flags & CL_MEM_SVM_FINE_GRAIN_BUFFER;
    quiet_count_shared_memory(start && is_fine);
    return allocation_add(start, size, is_fine ? "svm_fine" : "svm");
}

HOOK void clSVMFree(cl_context context, void *start) {
    allocation_remove(start);
    REAL(clSVMFree)(context, start);
}

HOOK cl_int clEnqueueSVMFree(cl_command_queue queue, cl_uint count, void *starts[],
                             void(CL_CALLBACK *release)(cl_command_queue, cl_uint, void *[],
                                                        void *),
                             void *data, cl_uint wait_count, const cl_event *waits,
                             cl_event *event) {
    /* If the application passes its own `release` function, that may keep the memory. If it does
     * free it, it calls clSVMFree, which is hooked too. */
    for (cl_uint i = 0; starts && !release && i < count; i++)
        allocation_remove(starts[i]);
    return REAL(clEnqueueSVMFree)(queue, count, starts, release, data, wait_count, waits, event);
}
