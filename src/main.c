/* The command: the drivers' environment, signals and the exit status. Everything else is the
 * library's. */
#include "hmem.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The one global, as a signal handler has no other way to its host. */
static hmem_host *volatile host;

static void interrupt(int number) {
    (void)number;
    if (host)
        hmem_cancel(host);
}

static void handle(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(number, &action, NULL);
}

/* Whether this folder can be written, or made. Only trying tells, as permissions do not bind root.
 */
static bool can_write_in(const char *base, const char *folder) {
    char path[PATH_MAX];
    char trial[PATH_MAX + sizeof "/.hmem-XXXXXX"];
    if (snprintf(path, sizeof path, "%s/%s", base, folder) >= (int)sizeof path)
        return false;
    const char *existing = path;
    while (access(existing, F_OK) != 0 && errno == ENOENT && strlen(existing) > 1)
        existing = dirname(path);
    snprintf(trial, sizeof trial, "%s/.hmem-XXXXXX", existing);
    return mkdtemp(trial) && rmdir(trial) == 0;
}

/* If a driver could not write its cache of builds in the usual place, names a temporary folder in
 * its variable. Code is loaded from that folder, so it must be this user's alone. */
static void move_unwritable_cache(const char *variable, const char *base, const char *folder) {
    if (getenv(variable) || !base || can_write_in(base, folder))
        return;
    const char *temporary = getenv("TMPDIR");
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/hmem-builds-%lu", temporary && *temporary ? temporary : "/tmp",
             (unsigned long)geteuid());
    mkdir(path, S_IRWXU);
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        setenv(variable, path, 0);
}

/* Without its cache PoCL offers no device, and NVIDIA's driver builds everything anew each time. */
static void ensure_driver_caches(void) {
    const char *home = getenv("HOME");
    const char *cache = getenv("XDG_CACHE_HOME");
    bool named = cache && *cache;
    move_unwritable_cache("POCL_CACHE_DIR", named ? cache : home,
                          named ? "pocl/kcache" : ".cache/pocl/kcache");
    move_unwritable_cache("CUDA_CACHE_PATH", home, ".nv/ComputeCache");
}

int main(int argc, char **argv) {
    /* Left to the scheduler, PoCL's threads often share a core, which doubles a short kernel's
     * time. */
    setenv("POCL_AFFINITY", "1", 0);
    ensure_driver_caches();
    hmem_host *opened = hmem_open();
    host = opened;
    handle(SIGINT, interrupt);
    handle(SIGTERM, interrupt);
    /* A closed pipe or a full quota must not end the run before its result files are written. */
    handle(SIGPIPE, SIG_IGN);
    handle(SIGXFSZ, SIG_IGN);

    int status = hmem_command(opened, argc, argv);
    if (hmem_error(opened))
        fprintf(stderr, "hmem: %s\n", hmem_error(opened));
    host = NULL;
    hmem_close(opened);
    return status;
}
