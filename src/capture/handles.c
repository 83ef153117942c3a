#include "capture/handles.h"

#include "capture/settings.h"

#include <search.h>
#include <stdint.h>
#include <stdlib.h>

static void *trees[HANDLE_KINDS];

static int by_object(const void *a, const void *b) {
    uintptr_t left = (uintptr_t)((const Handle *)a)->object;
    uintptr_t right = (uintptr_t)((const Handle *)b)->object;
    return (left > right) - (left < right);
}

static Handle *find(const void *object, HandleKind kind) {
    Handle **node = tfind(&(Handle){.object = (void *)object}, &trees[kind], by_object);
    return node ? *node : NULL;
}

static void destroy(Handle *handle) {
    if (handle && handle->clear)
        handle->clear(handle);
    free(handle);
}

void *handle_add(void *object, HandleKind kind, size_t size, void (*clear)(Handle *handle)) {
    Handle *handle = object && settings()->active ? calloc(1, size) : NULL;
    if (!handle)
        return NULL;
    *handle = (Handle){.object = object, .kind = kind, .references = 1, .clear = clear};
    lock();
    Handle **node = tsearch(handle, &trees[kind], by_object);
    /* An entry is already there if its object was released where no hook saw it. */
    Handle *stale = node && *node != handle ? *node : NULL;
    if (node)
        *node = handle;
    unlock();
    destroy(node ? stale : handle);
    return node ? handle : NULL;
}

void *handle_find(const void *object, HandleKind kind) {
    lock();
    Handle *handle = find(object, kind);
    unlock();
    return handle;
}

void handle_retain(const void *object, HandleKind kind) {
    lock();
    Handle *handle = find(object, kind);
    if (handle)
        handle->references++;
    unlock();
}

void handle_release(const void *object, HandleKind kind) {
    lock();
    Handle *handle = find(object, kind);
    Handle *last = handle && --handle->references == 0 ? handle : NULL;
    if (last)
        tdelete(last, &trees[kind], by_object);
    unlock();
    destroy(last);
}

/* twalk passes no data of the caller's. The lock guards these. */
static void (*visitor)(Handle *handle, void *data);
static void *visitor_data;

static void visit_node(const void *node, VISIT order, int depth) {
    (void)depth;
    if (order == postorder || order == leaf)
        visitor(*(Handle *const *)node, visitor_data);
}

void handle_visit(HandleKind kind, void (*visit)(Handle *handle, void *data), void *data) {
    lock();
    visitor = visit;
    visitor_data = data;
    twalk(trees[kind], visit_node);
    visitor_data = NULL;
    unlock();
}
