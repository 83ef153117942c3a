#include "capture/selection.h"

#include "capture/journal.h"
#include "capture/quiet.h"
#include "capture/settings.h"

#include <stdlib.h>
#include <string.h>

/* How often each rule for a trial applies, and how often a launch may be out of reach. */
enum { MAX_TRIALS = 3, MAX_POSTPONEMENTS = 100 };
/* A launch is much longer than another at this many times its time, plus a margin for jitter. */
enum { LONGER_FACTOR = 3, LONGER_NANOSECONDS = 20000 };

typedef struct Selection {
    Tally classes[65]; /* by the bits in the number of work-items */
    bool busy;         /* a thread is between the first step and the last */
    uint64_t most_items, most_bytes;
    const Tally *class; /* of the last replacement, even if that could not be saved */
    uint64_t key;       /* of the last launch tried */
    int trials_of_arguments, trials_of_time, postponements;
    Snapshot kept;
} Selection;

static bool is_wanted(const Launch *launch) {
    const char *names = settings()->kernels, *name = launch->site->name;
    if (!settings()->snapshots || !launch->kernel->program || !launch->kernel->program->replayable)
        return false;
    for (const char *at = names; at && *name && (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return !names;
}

static bool much_longer(uint64_t time, uint64_t than) {
    return time > LONGER_FACTOR * than + LONGER_NANOSECONDS;
}

static Motive choose(Selection *selection, const Attempt *attempt, const Launch *launch) {
    const Tally *class = attempt->size_class;
    if (settings()->launch)
        return attempt->number == settings()->launch ? REPLACEMENT : NO_SNAPSHOT;
    if (selection->postponements >= MAX_POSTPONEMENTS || attempt->items == 0)
        return NO_SNAPSHOT;
    if (!selection->class || attempt->items > selection->most_items + selection->most_items / 4 ||
        (class == selection->class && attempt->bytes > 2 * selection->most_bytes))
        return REPLACEMENT;
    if (class != selection->class)
        return selection->class->timed && much_longer(class->time, selection->class->time)
                   ? REPLACEMENT
                   : NO_SNAPSHOT;
    if (!selection->kept.id)
        return NO_SNAPSHOT;
    if (selection->trials_of_arguments < MAX_TRIALS &&
        (!selection->kept.changed || launch_key(launch) != selection->key)) {
        selection->trials_of_arguments++;
        return TRIAL;
    }
    if (selection->trials_of_time < MAX_TRIALS && class->timed &&
        much_longer(class->time / class->timed, selection->kept.time)) {
        selection->trials_of_time++;
        return TRIAL;
    }
    return NO_SNAPSHOT;
}

bool selection_begin(Attempt *attempt, const Launch *launch) {
    *attempt = (Attempt){.motive = NO_SNAPSHOT, .items = 1};
    if (!is_wanted(launch))
        return false;
    for (cl_uint i = 0; i < launch->dimensions; i++)
        attempt->items *= launch->global[i];
    for (cl_uint i = 0; i < launch->kernel->count; i++)
        attempt->bytes += launch->kernel->arguments[i].extent;
    lock();
    if (!launch->site->selection)
        launch->site->selection = calloc(1, sizeof(Selection));
    Selection *selection = launch->site->selection;
    if (selection) {
        attempt->number = launch->site->tally->count + 1;
        attempt->size_class =
            &selection->classes[attempt->items ? 64 - __builtin_clzll(attempt->items) : 0];
        attempt->motive = selection->busy ? NO_SNAPSHOT : choose(selection, attempt, launch);
        selection->busy |= attempt->motive != NO_SNAPSHOT;
    }
    unlock();
    return attempt->motive != NO_SNAPSHOT;
}

void selection_before(Attempt *attempt, const Launch *launch) {
    if (attempt->motive == NO_SNAPSHOT)
        return;
    Snapshot *replaced = attempt->motive == REPLACEMENT ? &launch->site->selection->kept : NULL;
    attempt->obstacle =
        quiet_in_callback() ? "callback" : snapshot_before(&attempt->snapshot, launch, replaced);
}

/* A snapshot that is in the journal, and whose files are still there, stands despite this. */
static void describe_obstacle(const Attempt *attempt, const Launch *launch) {
    Record record;
    record_begin(&record, "obstacle");
    record_number(&record, "tally", launch->site->tally->id);
    record_text(&record, "obstacle", attempt->obstacle);
    record_number(&record, "needed", attempt->snapshot.needed);
    record_end(&record);
}

static bool is_better(const Attempt *attempt, const Snapshot *kept) {
    const Snapshot *snapshot = &attempt->snapshot;
    return attempt->motive == REPLACEMENT || much_longer(snapshot->time, kept->time) ||
           (snapshot->changed && !kept->changed);
}

/* A later launch may be within reach where this one was not. */
static bool is_passing(const char *obstacle) {
    return obstacle && (strcmp(obstacle, "waiting") == 0 || strcmp(obstacle, "callback") == 0);
}

static void settle(Selection *selection, Attempt *attempt, const Launch *launch) {
    if (attempt->obstacle && attempt->motive == REPLACEMENT)
        describe_obstacle(attempt, launch);
    if (is_passing(attempt->obstacle)) {
        selection->postponements++;
        return;
    }
    selection->key = launch_key(launch);
    if (attempt->motive == REPLACEMENT) {
        selection->class = attempt->size_class;
        selection->most_items =
            attempt->items > selection->most_items ? attempt->items : selection->most_items;
        selection->most_bytes = attempt->bytes;
    }
    if (!attempt->obstacle && is_better(attempt, &selection->kept)) {
        snapshot_describe(&attempt->snapshot, launch, attempt->number);
        snapshot_discard(&selection->kept);
        selection->kept = attempt->snapshot;
        attempt->snapshot = (Snapshot){0};
    } else if (attempt->motive == REPLACEMENT) {
        snapshot_discard(&selection->kept); /* A warm-up must not stand for the real work. */
    }
}

void selection_after(Attempt *attempt, const Launch *launch, cl_event event) {
    if (attempt->motive == NO_SNAPSHOT)
        return;
    Selection *selection = launch->site->selection;
    if (event && !attempt->obstacle)
        attempt->obstacle = snapshot_after(&attempt->snapshot, launch, event);
    if (event)
        settle(selection, attempt, launch);
    snapshot_discard(&attempt->snapshot);
    lock();
    selection->busy = false;
    unlock();
}
