/* How far each value may lie from another computation's result, whose terms are unknown and may
 * have cancelled. docs/method.md gives the rule. */
#ifndef HMEM_CORE_SCALES_H
#define HMEM_CORE_SCALES_H

#include "core/error.h"
#include "core/lanes.h"

/* What is known of each lane of one array. The caller frees it. */
typedef struct Scales Scales;
Scales *scales_create(const Type *type, Error *error);

/* The values of one run. `before` is NULL unless they were updated in place. */
typedef struct {
    const Run *run;
    size_t first_element; /* of the run's block */
    const double *actual, *expected, *before;
} RunValues;

/* Call scales_sample for every run, and then scales_settle. Until then, each value is judged only
 * by its own size. */
void scales_sample(Scales *scales, RunValues values);
void scales_settle(Scales *scales);

typedef struct {
    double size;    /* the value's own, or the typical one if that is larger */
    double update;  /* the value, less what it was before */
    double scale;   /* what the tolerance applies to: the size, or that of a smaller update */
    double allowed; /* the largest error that is right */
} Allowance;

/* Gives each finite value its allowance. It also tries that on two wrong answers: zero, and the
 * value from before the update. */
void scales_allow(Scales *scales, RunValues values, double tolerance, double absolute,
                  Allowance *allowances);

/* Whether some lane differs, and would have passed with one of those wrong answers too. */
bool scales_find_blind_lane(const Scales *scales, PartName name);

#endif
