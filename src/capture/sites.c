#include "capture/sites.h"

#include "capture/journal.h"
#include "capture/settings.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *tree;

static int by_program_and_name(const void *a, const void *b) {
    const Site *left = a, *right = b;
    if (left->program != right->program)
        return left->program < right->program ? -1 : 1;
    return strcmp(left->name, right->name);
}

static Site *add_site(uint64_t program, const char *name) {
    Site *site = malloc(sizeof *site + strlen(name) + 1);
    if (!site)
        return NULL;
    *site = (Site){.name = memcpy(site + 1, name, strlen(name) + 1), .program = program};
    if (!tsearch(site, &tree, by_program_and_name)) {
        free(site);
        return NULL;
    }
    site->tally = ledger_new_tally();
    Record record;
    record_begin(&record, "kernel");
    record_text(&record, "name", name);
    record_hash(&record, "program", program);
    record_number(&record, "tally", site->tally->id);
    record_end(&record);
    return site;
}

Site *site_for(uint64_t program, const char *name) {
    lock();
    Site **node = tfind(&(Site){.name = name, .program = program}, &tree, by_program_and_name);
    Site *site = node ? *node : add_site(program, name);
    unlock();
    return site;
}
