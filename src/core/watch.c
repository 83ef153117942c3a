#include "core/watch.h"

#include "core/device.h"
#include "core/digest.h"
#include "core/memory.h"
#include "core/transfer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A run may take an array in many slices, or upload to it many times. The first few stand for the
 * rest, so that the cost of checking stays in proportion to the array. */
enum { MAX_PARTS = 8, MAX_DIGESTS = 3 };

typedef struct {
    size_t start, end;
} Span;

typedef char Name[96];

/* A part of an array that kernels must leave as it is. */
typedef struct {
    Span span;
    Name name;
    bool listed; /* so it is an input even where a kernel could write it */
    bool sealed; /* `digest` is what it must still hold */
    unsigned digests;
    uint64_t digest;
} Input;

typedef struct Watched Watched;
struct Watched {
    Memory *root;
    Watched *next, **link;
    Name name;           /* by the first kernel that could write it, else by the first to read it */
    bool written;        /* a kernel could write it */
    uint64_t guard_seed; /* 0 unless this watch has filled its zones */
    bool has_plain_zones; /* they repeat `plain_word` */
    uint64_t plain_word;
    Span writable; /* spans all that kernels could write since the inputs were protected */
    size_t input_count;
    Input inputs[MAX_PARTS];
};

typedef struct {
    Observer observer;
    bool protecting, is_vouched_for;
    Program *probes; /* optional; it hashes large inputs on the device */
    Watched *watched;
    uint64_t arrays_guarded; /* gives each array's zones contents of their own */
    WatchReport report;
    bool failed; /* the driver did, where no caller could be told */
    Error failure;
} Watch;

static Watch *watch_of(const Memory *memory) {
    return (Watch *)memory->object.device->observer;
}

static Watched *watched_of(Memory *root, Error *error) {
    if (root->watched)
        return root->watched;
    Watched *watched = allocate(1, sizeof *watched, error);
    if (!watched)
        return NULL;
    Watch *watch = watch_of(root);
    *watched = (Watched){.root = root, .next = watch->watched, .link = &watch->watched};
    if (watched->next)
        watched->next->link = &watched->next;
    return watch->watched = root->watched = watched;
}

__attribute__((format(printf, 2, 3))) static void report_fault(Watch *watch, const char *format,
                                                               ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!watch->report.fault[0])
        vsnprintf(watch->report.fault, sizeof watch->report.fault, format, arguments);
    va_end(arguments);
}

static const char *shown(const char *name) {
    return name[0] ? name : "an array that no kernel takes";
}

/* Guard zones. */

enum { ZONE_WORDS = GUARD_BYTES / sizeof(uint64_t) };

/* The words of a guard zone. Read as reals of any width they are of modest size, so adding to one
 * changes it, whereas a NaN or a huge value would stay as it was. No two zones are alike, so a copy
 * that overruns shows too. */
static uint64_t guard_word(uint64_t seed, size_t offset) {
    return (digest_mix(digest_mix(digest_mix(seed, 0), offset), 0) & UINT64_C(0x007f007f007f007f)) |
           UINT64_C(0x3f803f803f803f80);
}

/* What belongs in the zone at `offset` of the enclosure, followed by room for as much again. */
static uint64_t *make_zone(const Watched *watched, size_t offset, Error *error) {
    uint64_t *zone = allocate(2, GUARD_BYTES, error);
    for (size_t i = 0; zone && i < ZONE_WORDS; i++)
        zone[i] = watched->has_plain_zones ? watched->plain_word
                                           : guard_word(watched->guard_seed, offset + i);
    return zone;
}

static bool fill_zone(const Watched *watched, size_t offset, Error *error) {
    uint64_t *zone = make_zone(watched, offset, error);
    Place place = {.memory = watched->root->enclosure, .offset = offset};
    bool ok = zone && transfer_unrecorded(place, (Place){.host = zone}, GUARD_BYTES, error);
    free(zone);
    return ok;
}

static bool fill_zones(Memory *root, Error *error) {
    Watched *watched = watched_of(root, error);
    if (!watched)
        return false;
    watched->guard_seed = ++watch_of(root)->arrays_guarded;
    if (fill_zone(watched, 0, error) && fill_zone(watched, GUARD_BYTES + root->bytes, error))
        return true;
    watched->guard_seed = 0;
    return false;
}

bool watch_fill_zones(Memory *memory, uint64_t word, Error *error) {
    if (!watch_of(memory) || !memory->root->enclosure)
        return true;
    Watched *watched = watched_of(memory->root, error);
    if (!watched)
        return false;
    watched->has_plain_zones = true;
    watched->plain_word = word;
    return fill_zones(memory->root, error);
}

/* How many bytes from the array the farthest change lies, counting that byte; 0 if none. */
static size_t reach_into_zone(const char *expected, const char *found, bool before) {
    if (memcmp(expected, found, GUARD_BYTES) == 0)
        return 0;
    for (size_t reach = GUARD_BYTES;; reach--) {
        size_t i = before ? GUARD_BYTES - reach : reach - 1;
        if (expected[i] != found[i])
            return reach;
    }
}

static bool check_zone(const Watched *watched, bool before, Error *error) {
    const Memory *root = watched->root;
    Place place = {.memory = root->enclosure, .offset = before ? 0 : GUARD_BYTES + root->bytes};
    char *zone = (char *)make_zone(watched, place.offset, error);
    bool ok =
        zone && transfer_unrecorded((Place){.host = zone + GUARD_BYTES}, place, GUARD_BYTES, error);
    size_t reach = ok ? reach_into_zone(zone, zone + GUARD_BYTES, before) : 0;
    free(zone);
    if (reach > 0) {
        size_t size = root->element_bytes, elements = (reach + size - 1) / size;
        WatchReport *report = &watch_of(root)->report;
        if (!report->fault[0])
            snprintf(report->overrun, sizeof report->overrun, "%s", shown(watched->name));
        report_fault(watch_of(root), "a kernel wrote %s%zu element%s %s of %s, which has %zu",
                     reach + size > GUARD_BYTES ? "at least " : "", elements,
                     elements == 1 ? "" : "s", before ? "before the start" : "past the end",
                     shown(watched->name), root->bytes / size);
    }
    return ok;
}

/* Inputs. */

static bool digest_span(Memory *root, Span span, uint64_t *digest, Error *error) {
    /* A kernel that is declared to read may be writing, so every command on it must be over. */
    return memory_await_commands(root, ACCESS_WRITE, error) &&
           digest_memory(root, span.start, span.end - span.start, watch_of(root)->probes, digest,
                         error);
}

static Span span_of(const Memory *memory) {
    return (Span){memory->offset, memory->offset + memory->bytes};
}

static bool overlap(Span a, Span b) {
    return a.start < b.end && b.start < a.end;
}

/* Adds it if there is room. */
static Input *find_input(Watched *watched, Span span) {
    for (Input *input = watched->inputs; input < watched->inputs + watched->input_count; input++)
        if (input->span.start == span.start && input->span.end == span.end)
            return input;
    if (watched->input_count == MAX_PARTS)
        return NULL;
    Input *input = &watched->inputs[watched->input_count++];
    input->span = span;
    return input;
}

static bool is_protected(const Watched *watched, const Input *input) {
    return input->listed || !overlap(input->span, watched->writable);
}

static bool seal(const Watched *watched, Input *input, Error *error) {
    /* Through an open view the host may write at any time, and nobody is told. */
    if (input->sealed || input->digests == MAX_DIGESTS || watched->root->write_maps > 0)
        return true;
    input->digests++;
    input->sealed = digest_span(watched->root, input->span, &input->digest, error);
    return input->sealed;
}

static bool unseal(const Watched *watched, Input *input, Error *error) {
    if (!input->sealed)
        return true;
    input->sealed = false;
    uint64_t digest = 0;
    if (!digest_span(watched->root, input->span, &digest, error))
        return false;
    if (digest != input->digest)
        report_fault(watch_of(watched->root), "a kernel changed %s, which is %s",
                     shown(input->name[0] ? input->name : watched->name),
                     input->listed ? "listed in `inputs`" : "bound only as const");
    return true;
}

bool watch_list_input(Memory *memory, Error *error) {
    if (!watch_of(memory))
        return true;
    Watched *watched = watched_of(memory->root, error);
    Input *input = watched ? find_input(watched, span_of(memory)) : NULL;
    if (input)
        input->listed = true;
    return watched != NULL;
}

static bool unseal_overlapping(const Memory *memory, Error *error) {
    Watched *watched = memory->root->watched;
    for (size_t i = 0; watched && i < watched->input_count; i++)
        if (overlap(watched->inputs[i].span, span_of(memory)) &&
            !unseal(watched, &watched->inputs[i], error))
            return false;
    return true;
}

/* Kernels. */

static void name_by(Name name, const Use *use) {
    if (use->parameter)
        snprintf(name, sizeof(Name), "%.40s (in %.40s)", use->parameter, use->kernel);
}

static bool note_kernel_use(const Use *use, Error *error) {
    Watched *watched = watched_of(use->memory->root, error);
    if (!watched)
        return false;
    bool has_stale_zones = watched->root->enclosure && !watched->guard_seed;
    if (has_stale_zones && !fill_zones(watched->root, error))
        return false;
    bool writes = use->access & ACCESS_WRITE;
    if (!watched->name[0] || (writes && !watched->written))
        name_by(watched->name, use);
    watched->written |= writes;
    if (!watch_of(use->memory)->protecting)
        return true;
    Span span = span_of(use->memory), *all = &watched->writable;
    if (writes && all->end == 0) {
        *all = span;
    } else if (writes) {
        all->start = span.start < all->start ? span.start : all->start;
        all->end = span.end > all->end ? span.end : all->end;
    } else {
        Input *input = find_input(watched, span);
        if (input && !input->name[0])
            name_by(input->name, use);
    }
    return true;
}

/* Hashes the inputs that a kernel is about to reach, and stops protecting those that it may
 * write. */
static bool prepare_inputs(const Use *use, Error *error) {
    Watched *watched = use->memory->root->watched;
    for (Input *input = watched->inputs; input < watched->inputs + watched->input_count; input++) {
        if (!is_protected(watched, input))
            input->sealed = false;
        else if (overlap(input->span, span_of(use->memory)) && !seal(watched, input, error))
            return false;
    }
    return true;
}

static bool before_command(const Use *uses, size_t count, bool kernel, Error *error) {
    bool ok = true;
    for (const Use *use = uses; ok && use < uses + count; use++) {
        if (!kernel)
            ok = !(use->access & ACCESS_WRITE) || unseal_overlapping(use->memory, error);
        else if (memory_kind_is_linear(use->memory->root->kind))
            ok = note_kernel_use(use, error);
    }
    for (const Use *use = uses; ok && kernel && use < uses + count; use++)
        ok = !use->memory->root->watched || prepare_inputs(use, error);
    return ok;
}

/* The watch. */

static bool check_all(Watched *watched, Error *error) {
    WatchReport *report = &watch_of(watched->root)->report;
    bool checked_input = false;
    for (Input *input = watched->inputs; input < watched->inputs + watched->input_count; input++) {
        checked_input |= input->digests > 0 && is_protected(watched, input);
        if (!unseal(watched, input, error))
            return false;
    }
    report->inputs += checked_input;
    if (watched->guard_seed) {
        report->guarded += watched->name[0] != '\0';
        return check_zone(watched, false, error) && check_zone(watched, true, error);
    }
    size_t used = strlen(report->unguarded);
    if (watched->written && used + sizeof(Name) + 2 < sizeof report->unguarded)
        snprintf(report->unguarded + used, sizeof report->unguarded - used, "%s%s",
                 used ? ", " : "", shown(watched->name));
    return true;
}

static void check_and_forget(Watched *watched) {
    Memory *root = watched->root;
    Watch *watch = watch_of(root);
    if (!watch->failed && !memory_is_withdrawn(root))
        watch->failed = !check_all(watched, &watch->failure);
    *watched->link = watched->next;
    if (watched->next)
        watched->next->link = watched->link;
    root->watched = NULL;
    free(watched);
}

static void before_freeing(Memory *root) {
    check_and_forget(root->watched);
}

bool watch_start(Device *device, bool guards, Error *error) {
    if (device->observer)
        return true;
    Watch *watch = allocate(1, sizeof *watch, error);
    if (!watch)
        return false;
    watch->observer = (Observer){.after_guarding = guards ? fill_zones : NULL,
                                 .before_command = before_command,
                                 .before_host_write = unseal_overlapping,
                                 .before_freeing = before_freeing};
    device->observer = &watch->observer;
    return true;
}

void watch_protect_inputs(Device *device, Program *probes) {
    Watch *watch = (Watch *)device->observer;
    if (!watch)
        return;
    watch->protecting = !watch->is_vouched_for;
    if (probes && !watch->probes)
        watch->probes = object_retain(probes);
}

void watch_vouch_for_inputs(Device *device, size_t count) {
    Watch *watch = (Watch *)device->observer;
    if (watch) {
        watch->is_vouched_for = true;
        watch->report.inputs = count;
    }
}

bool watch_finish(Device *device, WatchReport *report, Error *error) {
    Watch *watch = (Watch *)device->observer;
    *report = (WatchReport){0};
    if (!watch)
        return true;
    if (!events_finish(device, NULL, error) && !watch->failed) {
        watch->failed = true;
        watch->failure = *error;
    }
    for (Watched *watched = watch->watched, *next = NULL; watched; watched = next) {
        next = watched->next;
        check_and_forget(watched);
    }
    bool ok = !watch->failed;
    *report = watch->report;
    *error = watch->failure;
    object_release(watch->probes);
    free(watch);
    device->observer = NULL;
    return ok;
}
