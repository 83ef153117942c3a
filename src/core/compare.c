#include "core/compare.h"

#include "core/survey.h"
#include "core/transfer.h"
#include "core/typical.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One array of the reference, and its block that lines up with the block being checked. */
typedef struct {
    const Array *array;
    size_t bytes_per_element; /* for each element of the checked array */
    char *block;
} Term;

/* What is known of one lane of a `typical` reference. */
typedef struct {
    SizeSample sizes, updates;
    double size, update; /* the typical ones; 0 until they have been sampled */
    size_t offset;       /* of one that differs, in its block */
    bool differs;
    /* For each of two wrong answers: whether it is wrong here, and whether it would fail. */
    bool zero_is_wrong, zero_fails, before_is_wrong, before_fails;
} Lane;

/* An array of plain numbers may interleave records of 2, 3, 4, 6 or 12 values. */
enum { PLACES = 12 };

typedef struct {
    const Type *type;
    const Reference *reference;
    Term source, plus, before;
    const char *block;
    size_t first;
    Differences *differences;
    Lane *lanes;               /* NULL unless the reference is `typical` */
    bool has_sizes;            /* the lanes have been sampled */
    double largest_at[PLACES]; /* of plain numbers, by their index modulo PLACES */
} Comparison;

/* The errors allowed in a real, as fractions of its size. Up to `right` it is right, and past
 * `wrong` it is wrong. Between them the check cannot tell. */
typedef struct {
    double right, wrong, absolute;
} Limits;

/* A dense term may have another scalar type; any other has the checked array's own layout. */
static Scalar term_scalar(const Term *term, Scalar checked) {
    return term->array && type_is_dense(term->array->type) ? term->array->type->scalar : checked;
}

static const char *term_data(const Term *term, Scalar checked, size_t offset) {
    Scalar scalar = term_scalar(term, checked);
    return term->block +
           (scalar == checked ? offset : offset / scalars[checked].size * scalars[scalar].size);
}

static void load_reals(const Term *term, Scalar checked, size_t offset, double *values,
                       size_t count) {
    if (term->array)
        scalar_load_reals(term_scalar(term, checked), term_data(term, checked, offset), values,
                          count);
    else
        memset(values, 0, count * sizeof *values);
}

static void load_integers(const Term *term, Scalar checked, size_t offset, uint64_t *values,
                          size_t count) {
    if (term->array)
        scalar_load_integers(term_scalar(term, checked), term_data(term, checked, offset), values,
                             count);
    else
        memset(values, 0, count * sizeof *values);
}

/* Counts a scalar, and says whether it is the first. */
static bool note(const Comparison *comparison, Mismatch *mismatch, size_t offset) {
    if (mismatch->count++ > 0)
        return false;
    const Type *type = comparison->type;
    mismatch->element = comparison->first + offset / type->size;
    lanes_name_part(type, offset % type->size, mismatch->part);
    return true;
}

/* A larger error may be rounding, but as well a wrong constant or a missing term. */
static const double MOST_CALLED_RIGHT = 0x1p-6;

/* Rounding errors of random sign grow as the root of the number of terms. Those of like terms all
 * lean one way, and grow in proportion, though never to the size of the whole sum. A bound that
 * wide would pass wrong answers too, so only its first 0.1%, or up to 1.6% where even random
 * errors reach that, counts as right. */
static Limits rounding_limits(double terms, double epsilon) {
    double random = 2 * sqrt(terms) * epsilon;
    double leaning = fmin(fmax(random, terms * epsilon / 2), 1 - 0x1p-20);
    return (Limits){.right = fmin(leaning, fmax(0x1p-10, fmin(random, MOST_CALLED_RIGHT))),
                    .wrong = leaning};
}

static Limits typical_limits(Scalar scalar) {
    double in_proportion = 1e-5 * scalars[scalar].epsilon / scalars[SCALAR_FLOAT].epsilon;
    return (Limits){.right = fmin(in_proportion, MOST_CALLED_RIGHT), .wrong = in_proportion};
}

double compare_default_tolerance(Scalar scalar) {
    return typical_limits(scalar).right;
}

enum { LENIENT_FACTOR = 10 };

static Limits limits_of(const Reference *reference, Scalar scalar) {
    const ScalarInfo *info = &scalars[scalar];
    if (reference->identical ||
        (reference->typical && !scalar_is_real(scalar) && !reference->fixed_point))
        return (Limits){0};
    if (reference->relative >= 0)
        return (Limits){reference->relative, reference->relative, reference->absolute};
    Limits limits = reference->typical ? typical_limits(scalar)
                                       : rounding_limits(reference->terms, info->epsilon);
    if (reference->lenient) {
        limits.right = fmin(LENIENT_FACTOR * limits.right, MOST_CALLED_RIGHT);
        limits.wrong = fmax(limits.right, limits.wrong);
    }
    /* Devices may flush subnormal results to zero. */
    limits.absolute = reference->absolute + (scalar != SCALAR_HALF ? info->tiniest : 0);
    return limits;
}

static bool is_wide_integer(Scalar scalar) {
    return scalar == SCALAR_LONG || scalar == SCALAR_ULONG;
}

/* Adds `factor` times what each 64-bit integer lost when it became the double in `rounded`. */
static void add_remainders(Scalar scalar, const char *data, const double *rounded, double factor,
                           double *sums, size_t count) {
    if (!is_wide_integer(scalar))
        return;
    uint64_t bits[SCALAR_BLOCK];
    scalar_load_integers(scalar, data, bits, count);
    for (size_t i = 0; i < count; i++) {
        long double exact = scalar == SCALAR_LONG ? (int64_t)bits[i] : (long double)bits[i];
        sums[i] += factor * (double)(exact - rounded[i]);
    }
}

static void add_term_remainders(const Term *term, Scalar checked, size_t offset,
                                const double *rounded, double factor, double *sums, size_t count) {
    if (term->array)
        add_remainders(term_scalar(term, checked), term_data(term, checked, offset), rounded,
                       factor, sums, count);
}

static void print_real(char *text, size_t size, Scalar scalar, double value, double remainder) {
    int digits = !scalar_is_real(scalar) || remainder != 0 ? 20 : scalar == SCALAR_DOUBLE ? 17 : 9;
    snprintf(text, size, "%.*Lg", digits, (long double)value + remainder);
}

/* The usual case, in a loop with no branch, so that compilers vectorise it. */
static bool all_right(const Reference *reference, Limits limits, const double *actual,
                      const double *source, const double *plus, size_t count) {
    double scale = reference->scale, offset = reference->offset;
    uint64_t signs = 0;
    for (size_t i = 0; i < count; i++) {
        double scaled = scale * source[i], size = fabs(scaled) + fabs(plus[i]) + fabs(offset);
        double error = fabs(actual[i] - (scaled + plus[i] + offset));
        double slack = limits.absolute + limits.right * size - error;
        uint64_t bits;
        memcpy(&bits, &slack, sizeof bits);
        /* The top bit is set by a negative slack, or by the carry from that of an Inf or a NaN. */
        signs |= bits | (bits + (UINT64_C(1) << 52));
    }
    return signs >> 63 == 0;
}

/* A run's values as doubles. Each `rest` is what a 64-bit integer lost in becoming one. */
typedef struct {
    double actual[SCALAR_BLOCK], source[SCALAR_BLOCK], plus[SCALAR_BLOCK], before[SCALAR_BLOCK];
    double actual_rest[SCALAR_BLOCK], expected_rest[SCALAR_BLOCK];
    size_t place; /* of the first, modulo PLACES */
} Reals;

/* One of those values, beside the reference's. */
typedef struct {
    size_t index;
    double expected, size, error; /* the size is that of the reference's terms */
} Value;

static void note_real(const Comparison *comparison, Mismatch *mismatch, const Run *run,
                      const Reals *reals, Value value) {
    size_t i = value.index;
    if (!note(comparison, mismatch, run_offset(run, i)))
        return;
    print_real(mismatch->actual, sizeof mismatch->actual, run->scalar, reals->actual[i],
               reals->actual_rest[i]);
    print_real(mismatch->expected, sizeof mismatch->expected, run->scalar, value.expected,
               reals->expected_rest[i]);
}

static bool is_within(Limits limits, double fraction, double error, double size) {
    return fabs(error) <= limits.absolute + fraction * size;
}

/* NULL if the value is right. */
static Mismatch *classify(Differences *found, Limits limits, double actual, Value value) {
    if (!isfinite(value.size))
        return actual == value.expected ? NULL : &found->wrong;
    if (is_within(limits, limits.right, value.error, value.size))
        return NULL;
    if (is_within(limits, limits.wrong, value.error, value.size))
        return &found->doubtful;
    return &found->wrong;
}

/* A result beside another computation's. */

/* Rounding moves a value that is updated by a few units in its last place. */
enum { UPDATE_ULPS = 4 };

/* A place whose values are all this much smaller than the rest holds another kind of thing. */
static const double FAR_SMALLER = 0x1p-10;

/* Unlike fmax, this is no call, and keeps `a` if `b` is NaN. */
static double larger(double a, double b) {
    return b > a ? b : a;
}

static size_t first_place(const Comparison *comparison, const Run *run) {
    return (comparison->first + run->offset / comparison->type->size) % PLACES;
}

static double typical_size(const Comparison *comparison, const Lane *lane, size_t place) {
    double largest = comparison->largest_at[place % PLACES];
    return largest > 0 && largest < FAR_SMALLER * lane->size ? largest : lane->size;
}

static bool has_same_bits(const Comparison *comparison, const Run *run, size_t index) {
    const Term *source = &comparison->source;
    size_t offset = run_offset(run, index);
    return source->array && term_scalar(source, run->scalar) == run->scalar &&
           memcmp(comparison->block + offset, source->block + offset, scalars[run->scalar].size) ==
               0;
}

/* Outputs are poisoned with the NaN whose bits are all set, so that one stands only for itself. */
static bool stands_for_nan(const Comparison *comparison, const Run *run, size_t index,
                           double actual) {
    const char *bytes = comparison->block + run_offset(run, index);
    return has_same_bits(comparison, run, index) ||
           (isnan(actual) && !is_poison(run->scalar, bytes));
}

static void add_error(ErrorSpread *spread, double fraction, double outwards) {
    spread->count++;
    spread->total += fabs(fraction);
    spread->largest = larger(spread->largest, fabs(fraction));
    spread->upward += fraction;
    spread->outward += outwards < 0 ? -fraction : fraction;
}

/* Also tries the limit on two wrong answers: zero, and the value from before the update. */
static Mismatch *classify_finite_result(const Comparison *comparison, const Run *run, Limits limits,
                                        const Reals *reals, Value value) {
    Lane *lane = &comparison->lanes[run_lane(run, value.index)];
    value.size = larger(value.size, typical_size(comparison, lane, reals->place + value.index));
    double update = value.expected, scale = value.size, allowed = limits.right * value.size;
    if (comparison->before.array) {
        update -= reals->before[value.index];
        double update_size = larger(fabs(update), lane->update);
        if (update_size < value.size) {
            double rounding = UPDATE_ULPS * scalars[run->scalar].epsilon * value.size;
            scale = update_size;
            allowed = rounding < allowed ? larger(limits.right * scale, rounding) : allowed;
        }
        lane->before_is_wrong |= update != 0;
        lane->before_fails |= !is_within(limits, 1, update, allowed);
    }
    lane->zero_is_wrong |= value.expected != 0;
    lane->zero_fails |= !is_within(limits, 1, value.expected, allowed);
    if (value.error == 0)
        return NULL;

    Differences *found = comparison->differences;
    lane->differs = true;
    lane->offset = run_offset(run, value.index);
    if (comparison->has_sizes)
        add_error(&found->spread, value.error / value.size, update);
    if (is_within(limits, 1, value.error, allowed))
        return NULL;
    found->worst = larger(found->worst, isnan(value.error) ? INFINITY : fabs(value.error) / scale);
    Mismatch *mismatch = classify(found, limits, reals->actual[value.index], value);
    return mismatch ? mismatch : &found->wrong_update;
}

static Mismatch *classify_result(const Comparison *comparison, const Run *run, Limits limits,
                                 const Reals *reals, Value value) {
    double actual = reals->actual[value.index];
    bool is_right;
    if (comparison->reference->identical)
        is_right = has_same_bits(comparison, run, value.index);
    else if (comparison->reference->lenient && !isfinite(value.expected))
        is_right = true;
    else if (isnan(value.expected))
        is_right = stands_for_nan(comparison, run, value.index, actual);
    else if (isinf(value.expected))
        is_right = actual == value.expected;
    else
        return classify_finite_result(comparison, run, limits, reals, value);
    if (is_right)
        return NULL;
    comparison->differences->worst = INFINITY;
    return &comparison->differences->wrong;
}

/* Whether values that are near enough for their own size need no closer look. */
static bool own_sizes_decide(const Comparison *comparison, Limits limits) {
    return !comparison->lanes || !(comparison->has_sizes || comparison->before.array ||
                                   comparison->reference->identical || limits.right >= 1);
}

static void compare_reals(const Comparison *comparison, const Run *run) {
    const Reference *reference = comparison->reference;
    size_t offset = run->offset, count = run->count;
    Scalar scalar = run->scalar;
    Reals reals;
    scalar_load_reals(scalar, comparison->block + offset, reals.actual, count);
    load_reals(&comparison->source, scalar, offset, reals.source, count);
    load_reals(&comparison->plus, scalar, offset, reals.plus, count);

    Limits limits = limits_of(reference, scalar);
    double offset_rest =
        reference->whole ? (double)((long double)reference->whole_offset - reference->offset) : 0;
    bool rounded = offset_rest != 0 || is_wide_integer(scalar) ||
                   is_wide_integer(term_scalar(&comparison->source, scalar)) ||
                   is_wide_integer(term_scalar(&comparison->plus, scalar));
    if (!rounded && own_sizes_decide(comparison, limits) &&
        all_right(reference, limits, reals.actual, reals.source, reals.plus, count))
        return;

    load_reals(&comparison->before, scalar, offset, reals.before, count);
    reals.place = first_place(comparison, run);
    for (size_t i = 0; i < count; i++) {
        reals.actual_rest[i] = 0;
        reals.expected_rest[i] = offset_rest;
    }
    add_remainders(scalar, comparison->block + offset, reals.actual, 1, reals.actual_rest, count);
    add_term_remainders(&comparison->source, scalar, offset, reals.source, reference->scale,
                        reals.expected_rest, count);
    add_term_remainders(&comparison->plus, scalar, offset, reals.plus, 1, reals.expected_rest,
                        count);

    for (size_t i = 0; i < count; i++) {
        double scaled = reference->scale * reals.source[i];
        Value value = {.index = i,
                       .expected = scaled + reals.plus[i] + reference->offset,
                       .size = fabs(scaled) + fabs(reals.plus[i]) + fabs(reference->offset)};
        value.error =
            reals.actual[i] - value.expected + (reals.actual_rest[i] - reals.expected_rest[i]);
        Mismatch *mismatch =
            comparison->lanes ? classify_result(comparison, run, limits, &reals, value)
                              : classify(comparison->differences, limits, reals.actual[i], value);
        if (mismatch)
            note_real(comparison, mismatch, run, &reals, value);
    }
}

static void compare_integers(const Comparison *comparison, const Run *run) {
    const Reference *reference = comparison->reference;
    size_t offset = run->offset, count = run->count;
    Scalar scalar = run->scalar;
    uint64_t actual[SCALAR_BLOCK], expected[SCALAR_BLOCK], plus[SCALAR_BLOCK];
    scalar_load_integers(scalar, comparison->block + offset, actual, count);
    load_integers(&comparison->source, scalar, offset, expected, count);
    load_integers(&comparison->plus, scalar, offset, plus, count);
    uint64_t scale = (uint64_t)reference->whole_scale, shift = (uint64_t)reference->whole_offset;
    for (size_t i = 0; i < count; i++)
        expected[i] = scale * expected[i] + plus[i] + shift;
    /* Arithmetic wraps as the kernel's does, but a plain reference is never cut to fit. */
    const Term *typed = comparison->source.array ? &comparison->source : &comparison->plus;
    Scalar from = typed->array ? term_scalar(typed, scalar) : SCALAR_LONG;
    if (comparison->source.array && (scale != 1 || shift != 0 || comparison->plus.array)) {
        scalar_store_integers(scalar, plus, expected, count);
        scalar_load_integers(scalar, plus, expected, count);
        from = scalar;
    }
    /* With the top bit set, the same 64 bits are one number as a ulong and another if signed. */
    bool signs_differ = (scalar == SCALAR_ULONG) != (from == SCALAR_ULONG);
    uint64_t ambiguous = signs_differ ? UINT64_C(1) << 63 : 0;
    Mismatch *wrong = &comparison->differences->wrong;
    for (size_t i = 0; i < count; i++) {
        bool equal = actual[i] == expected[i] && !(actual[i] & ambiguous);
        if (equal || !note(comparison, wrong, run_offset(run, i)))
            continue;
        comparison->differences->worst = INFINITY;
        snprintf(wrong->actual, sizeof wrong->actual,
                 scalar == SCALAR_ULONG ? "%" PRIu64 : "%" PRId64, actual[i]);
        snprintf(wrong->expected, sizeof wrong->expected,
                 from == SCALAR_ULONG ? "%" PRIu64 : "%" PRId64, expected[i]);
    }
}

static bool is_exact(const Comparison *comparison, Scalar scalar) {
    const Reference *reference = comparison->reference;
    if (scalar_is_real(scalar) || scalar_is_real(term_scalar(&comparison->source, scalar)) ||
        scalar_is_real(term_scalar(&comparison->plus, scalar)) || !reference->whole)
        return false;
    if (reference->typical && !reference->fixed_point)
        return true;
    return reference->relative <= 0 && reference->absolute == 0;
}

static bool is_amiss(const Differences *found) {
    return found->wrong.count || found->doubtful.count || found->wrong_update.count ||
           found->is_blind;
}

/* Whether the pass in hand will be made again, with the typical sizes. */
static bool needs_sizes(const Comparison *comparison) {
    return comparison->lanes && comparison->source.array && !comparison->has_sizes &&
           is_amiss(comparison->differences);
}

static void compare_run(void *context, const Run *run) {
    const Comparison *comparison = context;
    if (needs_sizes(comparison))
        return;
    if (is_exact(comparison, run->scalar))
        compare_integers(comparison, run);
    else
        compare_reals(comparison, run);
}

static void sample_run(void *context, const Run *run) {
    Comparison *comparison = context;
    if (is_exact(comparison, run->scalar))
        return;
    double source[SCALAR_BLOCK], before[SCALAR_BLOCK];
    load_reals(&comparison->source, run->scalar, run->offset, source, run->count);
    load_reals(&comparison->before, run->scalar, run->offset, before, run->count);
    size_t place = first_place(comparison, run);
    for (size_t i = 0; i < run->count; i++) {
        Lane *lane = &comparison->lanes[run_lane(run, i)];
        size_sample_add(&lane->sizes, source[i]);
        if (comparison->before.array)
            size_sample_add(&lane->updates, source[i] - before[i]);
        if (comparison->type->kind == TYPE_SCALAR) {
            double *largest = &comparison->largest_at[(place + i) % PLACES];
            *largest = larger(*largest, fabs(source[i]));
        }
    }
}

static bool fetch_term(const Term *term, size_t first, size_t count, Error *error) {
    size_t size = term->bytes_per_element;
    return !term->array ||
           transfer_read(term->array->memory, first * size, count * size, term->block, error);
}

typedef struct {
    Comparison *comparison;
    LaneVisitor visit;
} Pass;

static bool visit_block(void *context, void *block, size_t first, size_t count, Error *error) {
    const Pass *pass = context;
    Comparison *comparison = pass->comparison;
    comparison->block = block;
    comparison->first = first;
    if (!fetch_term(&comparison->source, first, count, error) ||
        !fetch_term(&comparison->plus, first, count, error) ||
        !fetch_term(&comparison->before, first, count, error))
        return false;
    lanes_each_run(comparison->type, count, pass->visit, comparison);
    return true;
}

static bool open_term(Term *term, const Array *array, const Array *actual, Error *error) {
    if (!array)
        return true;
    const Type *own = array->type, *checked = actual->type;
    bool dense = type_is_dense(own) && type_is_dense(checked);
    if (dense ? array->count * own->count != actual->count * checked->count
              : !type_equals(own, checked) || array->count != actual->count)
        return FAIL(error, ERROR_MISUSE, "cannot compare %zu %s with %zu %s", actual->count,
                    checked->name, array->count, own->name);
    term->array = array;
    term->bytes_per_element = dense ? checked->count * scalars[own->scalar].size : own->size;
    term->block = allocate(array_block_count(actual), term->bytes_per_element, error);
    return term->block != NULL;
}

static bool compare_all(const Array *actual, Comparison *comparison, Error *error) {
    Differences *found = comparison->differences;
    *found = (Differences){0};
    if (!array_read_blocks(actual, visit_block, &(Pass){comparison, compare_run}, error))
        return false;
    size_t lane_count = comparison->lanes ? lanes_count(actual->type) : 0;
    for (size_t i = 0; i < lane_count && !found->is_blind; i++) {
        const Lane *lane = &comparison->lanes[i];
        found->is_blind = lane->differs && ((lane->zero_is_wrong && !lane->zero_fails) ||
                                            (lane->before_is_wrong && !lane->before_fails));
        if (found->is_blind)
            lanes_name_part(actual->type, lane->offset % actual->type->size, found->blind_part);
    }
    return true;
}

static bool sample_sizes(const Array *actual, Comparison *comparison, Error *error) {
    if (!array_read_blocks(actual, visit_block, &(Pass){comparison, sample_run}, error))
        return false;
    for (size_t i = 0, count = lanes_count(actual->type); i < count; i++) {
        Lane *lane = &comparison->lanes[i];
        *lane = (Lane){.size = size_sample_median(&lane->sizes),
                       .update = size_sample_median(&lane->updates)};
    }
    comparison->has_sizes = true;
    return true;
}

/* The typical sizes cost a pass of their own, so they wait until a value needs them. */
static bool compare_results(const Array *actual, Comparison *comparison, Error *error) {
    comparison->lanes = allocate(lanes_count(actual->type), sizeof *comparison->lanes, error);
    bool ok = comparison->lanes && compare_all(actual, comparison, error);
    if (ok && needs_sizes(comparison))
        ok = sample_sizes(actual, comparison, error) && compare_all(actual, comparison, error);
    free(comparison->lanes);
    return ok;
}

bool compare_arrays(const Array *actual, const Reference *reference, Differences *differences,
                    Error *error) {
    Comparison comparison = {
        .type = actual->type, .reference = reference, .differences = differences};
    bool ok = open_term(&comparison.source, reference->source, actual, error) &&
              open_term(&comparison.plus, reference->plus, actual, error) &&
              open_term(&comparison.before, reference->before, actual, error) &&
              (reference->typical ? compare_results : compare_all)(actual, &comparison, error);
    free(comparison.source.block);
    free(comparison.plus.block);
    free(comparison.before.block);
    return ok;
}
