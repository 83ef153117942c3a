#include "capture/spool.h"

#include "capture/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Snapshots leave this much of a disk to the application's own files and to the profile. */
#define SPARE_BYTES ((uint64_t)4 << 20)
#define MAX_FILE_BYTES ((off_t)64 << 20)

static char folder[PATH_MAX];
static Shared unshared, *shared = &unshared;

static void *map(int file, uint64_t offset, size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
    return memory == MAP_FAILED ? NULL : memory;
}

static void open_spool(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/shared", settings()->spool);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file >= 0) {
        Shared *mapped = map(file, 0, sizeof *shared);
        shared = mapped ? mapped : shared;
        close(file);
    }
    /* The time sorts the processes, and tells apart two programs that ran under one id. */
    snprintf(folder, sizeof folder, "%s/process-%020llu-%d", settings()->spool,
             (unsigned long long)now(), (int)getpid());
    mkdir(folder, S_IRWXU);
}

static bool open_spool_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    errno = ENOENT;
    return settings()->spool && pthread_once(&once, open_spool) == 0;
}

static bool path_of(const char *name, char path[PATH_MAX]) {
    return open_spool_once() && snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static int open_file(const char *path) {
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

/* Writing past `ulimit -f` would kill the application with SIGXFSZ. */
static bool within_file_limit(uint64_t size) {
    struct rlimit limit;
    bool within = getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
    errno = EFBIG;
    return within;
}

Shared *spool_shared(void) {
    open_spool_once();
    return shared;
}

bool write_file(const char *path, uint64_t offset, const void *bytes, size_t size) {
    int file = open_file(path);
    if (file < 0)
        return false;
    if (offset == SPOOL_APPEND)
        offset = (uint64_t)lseek(file, 0, SEEK_END);
    bool ok = within_file_limit(offset + size);
    for (size_t done = 0; ok && done < size;) {
        ssize_t wrote =
            pwrite(file, (const char *)bytes + done, size - done, (off_t)(offset + done));
        ok = wrote > 0 || errno == EINTR;
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    int failure = errno;
    if (close(file) != 0)
        return false;
    errno = failure;
    return ok;
}

bool spool_write(const char *name, uint64_t offset, const void *bytes, size_t size) {
    char path[PATH_MAX];
    return path_of(name, path) && write_file(path, offset, bytes, size);
}

bool spool_has_room(uint64_t size) {
    struct statvfs disk;
    if (!open_spool_once() || statvfs(folder, &disk) != 0)
        return false;
    errno = ENOSPC;
    return disk.f_blocks == 0 || (uint64_t)disk.f_bavail * disk.f_frsize >= size + SPARE_BYTES;
}

void spool_remove(const char *name) {
    char path[PATH_MAX];
    if (path_of(name, path))
        unlink(path);
}

void *spool_map(const char *name, uint64_t offset, size_t size) {
    char path[PATH_MAX];
    int file = path_of(name, path) ? open_file(path) : -1;
    if (file < 0)
        return NULL;
    /* Without blocks of its own, a page would raise SIGBUS on a full disk. */
    bool ok =
        within_file_limit(offset + size) && posix_fallocate(file, (off_t)offset, (off_t)size) == 0;
    void *memory = ok ? map(file, offset, size) : NULL;
    close(file);
    return memory;
}

char *read_file(const char *path, size_t *size) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_FILE_BYTES)
        return NULL;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    char *content = malloc((size_t)status.st_size + 1);
    if (content) {
        *size = fread(content, 1, (size_t)status.st_size, file);
        content[*size] = '\0';
    }
    fclose(file);
    return content;
}
