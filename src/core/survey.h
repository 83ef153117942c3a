/* What the check of a kernel's result asks about whole arrays, besides compare.h's question. */
#ifndef HMEM_CORE_SURVEY_H
#define HMEM_CORE_SURVEY_H

#include "core/array.h"
#include "core/lanes.h"

/* Whether a scalar still holds what lua/hmem/run/check.lua fills an output with. */
bool is_poison(Scalar scalar, const void *bytes);

bool arrays_have_same_bits(const Array *a, const Array *b, bool *same, Error *error);

/* What a launch did to an array, in numbers of scalars. */
typedef struct {
    size_t values, changed;
    size_t nan, finite; /* of those that changed */
    size_t slightly;    /* that changed by under 1% */
    bool is_uniform;    /* the elements are several, and all the same */
} Survey;

/* With no `before`, the array started as poison. */
bool survey_changes(const Array *after, const Array *before, Survey *survey, Error *error);

/* The sum of one lane, without the poison that a launch has left in it. */
typedef struct {
    Scalar scalar;
    size_t offset;  /* in an element */
    uint64_t whole; /* of integers, wrapped to their width */
    double sum, sum_of_squares;
} Total;

/* `totals` is zeroed, and has room for each lane. */
bool survey_totals(const Array *array, Total *totals, Error *error);

/* Sorts the elements by their integers, and then by their reals. Rounding can change the order of
 * reals, so the integers go first. */
bool array_sort(const Array *array, Error *error);

#endif
