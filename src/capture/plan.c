#include "capture/plan.h"

#include "capture/journal.h"
#include "capture/settings.h"
#include "capture/spool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The file is each change's fields in order, with a zero after each. */
enum { FIELDS = 9 };

static char *plan_text;
static Change *changes;
static size_t change_count;

static const char *next_field(const char **rest) {
    const char *field = *rest;
    *rest += strlen(field) + 1;
    return field;
}

static void read_change(Change *change, const char **rest) {
    change->program = strtoull(next_field(rest), NULL, 16);
    const char **fields[FIELDS - 1] = {&change->kernel, &change->device, &change->conditions,
                                       &change->global, &change->group,  &change->scratch,
                                       &change->code,   &change->options};
    for (int i = 0; i < FIELDS - 1; i++)
        *fields[i] = next_field(rest);
    change->tally = ledger_new_tally();
    Record record;
    record_begin(&record, "change");
    record_number(&record, "index", (uint64_t)(change - changes) + 1);
    record_number(&record, "tally", change->tally->id);
    record_end(&record);
}

static void read_plan(void) {
    size_t size = 0, zeros = 0;
    plan_text = settings()->plan ? read_file(settings()->plan, &size) : NULL;
    for (size_t i = 0; plan_text && i < size; i++)
        zeros += plan_text[i] == '\0';
    changes = calloc(zeros / FIELDS + 1, sizeof *changes);
    const char *rest = plan_text;
    for (; changes && change_count < zeros / FIELDS; change_count++)
        read_change(&changes[change_count], &rest);
}

/* Both have a space on each side of every word. */
static bool has_all_words(const char *facts, const char *words) {
    for (const char *word = words, *end; *word && (end = strchr(word + 1, ' ')); word = end)
        if (!memmem(facts, strlen(facts), word, (size_t)(end - word) + 1))
            return false;
    return true;
}

Change *plan_find(const Launch *launch) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_plan);
    char *facts = NULL;
    Change *found = NULL;
    for (Change *change = changes; !found && change < changes + change_count; change++) {
        if (change->program != launch->site->program ||
            strcmp(change->kernel, launch->site->name) != 0 ||
            strcmp(change->device, device_name(launch->queue->device)) != 0)
            continue;
        if (*change->conditions && !facts)
            facts = launch_facts(launch);
        if (!*change->conditions || (facts && has_all_words(facts, change->conditions)))
            found = change;
    }
    free(facts);
    return found;
}
