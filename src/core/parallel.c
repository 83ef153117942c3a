#include "core/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <unistd.h>

enum { MAX_PARTS = 16 };

typedef struct {
    PartWorker work;
    const void *context;
    size_t first, count;
    pthread_t thread;
    bool has_thread;
} Part;

static void *run_part(void *argument) {
    const Part *part = argument;
    part->work(part->context, part->first, part->count);
    return NULL;
}

size_t usable_cpus(void) {
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) == 0)
        return (size_t)CPU_COUNT(&set);
    return (size_t)sysconf(_SC_NPROCESSORS_ONLN); /* there are more than the set can hold */
}

void parallel_for(size_t count, size_t least, PartWorker work, const void *context) {
    size_t part_count = count / least;
    if (part_count < 2) {
        work(context, 0, count);
        return;
    }
    size_t cpus = usable_cpus(), most = cpus < MAX_PARTS ? cpus : MAX_PARTS;
    if (part_count > most)
        part_count = most;
    Part parts[MAX_PARTS];
    for (size_t i = 0; i < part_count; i++) {
        size_t first = count * i / part_count, end = count * (i + 1) / part_count;
        parts[i] = (Part){.work = work, .context = context, .first = first, .count = end - first};
        if (i > 0)
            parts[i].has_thread = pthread_create(&parts[i].thread, NULL, run_part, &parts[i]) == 0;
    }
    /* The first part is this thread's, as is any for which the system had no thread. */
    for (size_t i = 0; i < part_count; i++) {
        if (parts[i].has_thread)
            pthread_join(parts[i].thread, NULL);
        else
            run_part(&parts[i]);
    }
}
