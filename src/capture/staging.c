/* Only a blocking transfer on an in-order queue is staged. It is complete when the call returns,
 * and nothing else on its queue runs meanwhile, so no other command can see it half done. */
#include "capture/staging.h"

#include "capture/allocations.h"
#include "capture/journal.h"
#include "capture/objects.h"
#include "capture/queues.h"
#include "capture/settings.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

#ifndef STAGING_THREADS
#define STAGING_THREADS 8
#endif
#ifndef STAGING_CHUNK
#define STAGING_CHUNK (2 << 20)
#endif
enum { MAX_THREADS = STAGING_THREADS, CHUNK_BYTES = STAGING_CHUNK };

/* One chunk for each thread. Pinning is slow, so they are kept for the context that last used them.
 */
static struct {
    pthread_mutex_t mutex;
    cl_context context;
    cl_command_queue queue; /* on which the buffer is mapped */
    cl_mem buffer;
    char *chunks;
} pinned = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* Every mapping so far has lain between these. */
static uintptr_t mapped_from = UINTPTR_MAX, mapped_to;

void staging_note_mapping(const void *address, size_t bytes) {
    uintptr_t start = (uintptr_t)address;
    lock();
    if (start < mapped_from)
        mapped_from = start;
    if (start + bytes > mapped_to)
        mapped_to = start + bytes;
    unlock();
}

static bool is_pageable(const void *host) {
    lock();
    bool may_be_mapped = (uintptr_t)host >= mapped_from && (uintptr_t)host < mapped_to;
    unlock();
    return host && !may_be_mapped && !allocation_find(host, NULL);
}

static bool suits(const Transfer *transfer, const Queue *queue, bool wants_event) {
    const Memory *memory = handle_find(transfer->buffer, MEMORY);
    cl_command_queue_properties properties = 0;
    cl_mem_flags flags = 0;
    if (!queue || !memory || transfer->size > memory->bytes ||
        transfer->offset > memory->bytes - transfer->size ||
        !QUERY(clGetCommandQueueInfo, transfer->queue, CL_QUEUE_PROPERTIES, properties) ||
        !QUERY(clGetMemObjectInfo, transfer->buffer, CL_MEM_FLAGS, flags))
        return false;
    /* The event would be the last chunk's, so its times would be wrong. */
    bool is_timed =
        wants_event && properties & CL_QUEUE_PROFILING_ENABLE && !queue->hides_profiling;
    return !is_timed && !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) &&
           !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) && is_pageable(transfer->host);
}

static void release_chunks(void) {
    if (pinned.chunks)
        REAL(clEnqueueUnmapMemObject)(pinned.queue, pinned.buffer, pinned.chunks, 0, NULL, NULL);
    if (pinned.buffer)
        REAL(clReleaseMemObject)(pinned.buffer);
    if (pinned.queue)
        REAL(clReleaseCommandQueue)(pinned.queue);
    pinned.queue = NULL;
    pinned.buffer = NULL;
    pinned.chunks = NULL;
}

static bool pin_chunks(const Queue *queue) {
    if (pinned.context == queue->context && pinned.chunks)
        return true;
    release_chunks();
    size_t bytes = (size_t)MAX_THREADS * CHUNK_BYTES;
    pinned.context = queue->context;
    pinned.queue = REAL(clCreateCommandQueue)(queue->context, queue->device_id, 0, NULL);
    pinned.buffer = REAL(clCreateBuffer)(queue->context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, NULL);
    if (pinned.queue && pinned.buffer)
        pinned.chunks =
            REAL(clEnqueueMapBuffer)(pinned.queue, pinned.buffer, CL_TRUE,
                                     CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, NULL);
    return pinned.chunks != NULL;
}

typedef struct {
    const Transfer *transfer;
    _Atomic size_t *next; /* the first byte that no thread has taken */
    char *chunk;
    cl_event last; /* of the latest chunk that this thread has moved */
    bool failed;
} Mover;

static bool move_chunk(Mover *mover, size_t start, size_t bytes) {
    const Transfer *transfer = mover->transfer;
    size_t offset = transfer->offset + start;
    cl_event event = NULL;
    if (transfer->is_upload) {
        memcpy(mover->chunk, transfer->host + start, bytes);
        REAL(clEnqueueWriteBuffer)
        (transfer->queue, transfer->buffer, CL_FALSE, offset, bytes, mover->chunk, 0, NULL, &event);
    } else {
        REAL(clEnqueueReadBuffer)
        (transfer->queue, transfer->buffer, CL_FALSE, offset, bytes, mover->chunk, 0, NULL, &event);
    }
    if (!event)
        return false;
    if (mover->last)
        REAL(clReleaseEvent)(mover->last);
    mover->last = event;
    if (REAL(clWaitForEvents)(1, &event) != CL_SUCCESS)
        return false;
    if (!transfer->is_upload)
        memcpy(transfer->host + start, mover->chunk, bytes);
    return true;
}

static void *move_chunks(void *data) {
    Mover *mover = data;
    size_t size = mover->transfer->size;
    while (!mover->failed) {
        size_t start = atomic_fetch_add(mover->next, CHUNK_BYTES);
        if (start >= size)
            break;
        size_t bytes = size - start < CHUNK_BYTES ? size - start : CHUNK_BYTES;
        mover->failed = !move_chunk(mover, start, bytes);
    }
    return NULL;
}

static size_t thread_count(void) {
    cpu_set_t cpus;
    int usable = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    return usable < MAX_THREADS ? (size_t)usable : MAX_THREADS;
}

/* Gives the event of one of the chunks, all of which are complete, or NULL after a failure. */
static cl_event move_all(const Transfer *transfer) {
    _Atomic size_t next = 0;
    Mover movers[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    for (size_t i = 0; i < MAX_THREADS; i++)
        movers[i] = (Mover){transfer, &next, pinned.chunks + i * CHUNK_BYTES, NULL, false};

    /* The application's signal handlers must not run on threads that it does not know. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    size_t started = 1, wanted = thread_count();
    while (started < wanted &&
           pthread_create(&threads[started], NULL, move_chunks, &movers[started]) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    move_chunks(&movers[0]);
    cl_event kept = NULL;
    bool failed = false;
    for (size_t i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(threads[i], NULL);
        failed = failed || movers[i].failed;
        if (!kept)
            kept = movers[i].last;
        else if (movers[i].last)
            REAL(clReleaseEvent)(movers[i].last);
    }
    if (failed && kept)
        REAL(clReleaseEvent)(kept);
    return failed ? NULL : kept;
}

/* An earlier command may still be filling the host's memory, or reading it. */
static bool await_dependencies(cl_command_queue queue, cl_uint wait_count, const cl_event *waits) {
    cl_event marker = NULL;
    if (REAL(clEnqueueMarkerWithWaitList)(queue, wait_count, waits, &marker) != CL_SUCCESS)
        return false;
    cl_int status = REAL(clWaitForEvents)(1, &marker);
    REAL(clReleaseEvent)(marker);
    return status == CL_SUCCESS;
}

static void record_time(uint64_t started) {
    Record record;
    record_begin(&record, "staged");
    record_number(&record, "time", now() - started);
    record_end(&record);
}

bool staging_try(const Transfer *transfer, EVENTS) {
    uint64_t least = settings()->staging;
    if (least == 0 || transfer->size < least)
        return false;
    const Queue *queue = handle_find(transfer->queue, QUEUE);
    if (!suits(transfer, queue, event != NULL) ||
        !await_dependencies(transfer->queue, wait_count, waits) ||
        pthread_mutex_trylock(&pinned.mutex) != 0)
        return false;
    uint64_t started = now();
    cl_event done = pin_chunks(queue) ? move_all(transfer) : NULL;
    pthread_mutex_unlock(&pinned.mutex);
    if (!done)
        return false;
    if (event)
        *event = done;
    else
        REAL(clReleaseEvent)(done);
    if (settings()->timing)
        record_time(started);
    return true;
}
