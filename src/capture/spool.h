/* The files through which a process tells hmem what happened. Each process has a folder of its own
 * in the spool, which lua/hmem/capture/spool.lua reads once the application has ended.
 *
 * No descriptor stays open, as the application may close or count descriptors. A failure to write
 * is never the application's concern. */
#ifndef HMEM_CAPTURE_SPOOL_H
#define HMEM_CAPTURE_SPOOL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What all the application's processes share. hmem makes the file. */
typedef struct {
    _Atomic uint64_t snapshot_bytes;
    _Atomic uint64_t lost_records;
} Shared;

Shared *spool_shared(void);

/* These set errno when they fail. An offset of SPOOL_APPEND writes at the end. */
#define SPOOL_APPEND UINT64_MAX
bool spool_write(const char *name, uint64_t offset, const void *bytes, size_t size);
bool spool_has_room(uint64_t size);
void spool_remove(const char *name);

/* Adds zeros to a file and maps them, so that what is stored there outlives a crash. */
void *spool_map(const char *name, uint64_t offset, size_t size);

/* As spool_write, to a file anywhere. */
bool write_file(const char *path, uint64_t offset, const void *bytes, size_t size);

/* The whole of a regular file anywhere, with a zero after it, for the caller to free; or NULL. */
char *read_file(const char *path, size_t *size);

#endif
