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
    change->build = (Build){change->code, change->options, change->kernel};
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

static void print_sizes(FILE *stream, const char *name, const size_t *sizes, cl_uint dimensions) {
    fprintf(stream, " %s=%s", name, sizes ? "" : "auto");
    for (cl_uint i = 0; sizes && i < dimensions; i++)
        fprintf(stream, "%s%zu", i ? "x" : "", sizes[i]);
}

static char *launch_facts(const Launch *launch) {
    static const size_t no_offset[3];
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    print_sizes(stream, "global", launch->global, launch->dimensions);
    print_sizes(stream, "group", launch->group, launch->dimensions);
    print_sizes(stream, "offset", launch->offset ? launch->offset : no_offset, launch->dimensions);
    for (cl_uint i = 0; i < launch->kernel->count; i++) {
        const Argument *argument = &launch->kernel->arguments[i];
        if (argument->kind != ARGUMENT_VALUE) {
            fprintf(stream, " %u:%zu", i + 1, argument->extent);
            continue;
        }
        fprintf(stream, " %u=", i + 1);
        for (size_t at = 0; at < argument->size; at++)
            fprintf(stream, "%02x", ((const unsigned char *)argument->value)[at]);
    }
    fputc(' ', stream);
    return fclose(stream) == 0 ? text : NULL;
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
