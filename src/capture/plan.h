/* The changes that `hmem apply` has checked, as lua/hmem/apply/trial.lua writes them. */
#ifndef HMEM_CAPTURE_PLAN_H
#define HMEM_CAPTURE_PLAN_H

#include "capture/launch.h"

typedef struct {
    uint64_t program;
    const char *kernel;
    const char *device;     /* the name of the one on which it was replayed */
    const char *conditions; /* words of launch_facts, which a launch must all have */
    /* Sizes such as "64x8". An empty one stays the application's, and a group may be "auto". */
    const char *global, *group;
    const char *scratch; /* new bytes of local arguments, such as "3:1024 4:256" */
    const char *code;    /* the path of a source or of SPIR-V; empty for the application's kernel */
    const char *options;
    Build build;
    Tally *tally; /* the launches that it replaced */
    _Atomic bool failed_before;
} Change;

/* The first change that holds for the launch, or NULL. */
Change *plan_find(const Launch *launch);

#endif
