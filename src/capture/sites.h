/* A site is a kernel of one name in one program, however many objects the application makes of it,
 * in however many contexts. It is a row of the profile. */
#ifndef HMEM_CAPTURE_SITES_H
#define HMEM_CAPTURE_SITES_H

#include "capture/ledger.h"

typedef struct Site {
    const char *name;
    uint64_t program; /* its identity, or 0 if that is unknown */
    Tally *tally;
    struct Sizes *sizes;         /* sizes.c's, from the first launch */
    struct Selection *selection; /* selection.c's, once it needs one */
} Site;

/* Returns the same Site for the same program and name until the process ends, or NULL if memory ran
 * out. */
Site *site_for(uint64_t program, const char *name);

#endif
