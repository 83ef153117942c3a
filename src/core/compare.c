#include "core/compare.h"

#include "core/fields.h"
#include "core/transfer.h"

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

typedef struct {
    const Type *type;
    const Reference *reference;
    Term source, plus;
    const char *block;
    size_t first;
    const double *typical_sizes; /* by field, or NULL */
    Differences *differences;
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
    fields_describe(type, offset % type->size, mismatch->part, sizeof mismatch->part);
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

static Limits limits_of(const Reference *reference, Scalar scalar) {
    const ScalarInfo *info = &scalars[scalar];
    if (reference->typical && !scalar_is_real(scalar))
        return (Limits){0};
    if (reference->relative >= 0)
        return (Limits){reference->relative, reference->relative, reference->absolute};
    double in_proportion = 1e-5 * info->epsilon / scalars[SCALAR_FLOAT].epsilon;
    Limits typical = {.right = fmin(in_proportion, MOST_CALLED_RIGHT), .wrong = in_proportion};
    Limits limits = reference->typical ? typical : rounding_limits(reference->terms, info->epsilon);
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

/* Outputs are poisoned with the NaN whose bits are all set, so that one stands only for itself. */
static bool is_matching_nan(const Comparison *comparison, Scalar scalar, size_t offset) {
    const char *actual = comparison->block + offset;
    const Term *source = &comparison->source;
    size_t size = scalars[scalar].size;
    return memcmp(actual, &(uint64_t){UINT64_MAX}, size) != 0 ||
           (source->array && term_scalar(source, scalar) == scalar &&
            memcmp(actual, term_data(source, scalar, offset), size) == 0);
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

static void compare_reals(const Comparison *comparison, size_t field, size_t offset, Scalar scalar,
                          size_t count) {
    const Reference *reference = comparison->reference;
    double actual[SCALAR_BLOCK], source[SCALAR_BLOCK], plus[SCALAR_BLOCK];
    scalar_load_reals(scalar, comparison->block + offset, actual, count);
    load_reals(&comparison->source, scalar, offset, source, count);
    load_reals(&comparison->plus, scalar, offset, plus, count);

    Limits limits = limits_of(reference, scalar);
    double offset_rest =
        reference->whole ? (double)((long double)reference->whole_offset - reference->offset) : 0;
    bool rounded = offset_rest != 0 || is_wide_integer(scalar) ||
                   is_wide_integer(term_scalar(&comparison->source, scalar)) ||
                   is_wide_integer(term_scalar(&comparison->plus, scalar));
    if (!rounded && all_right(reference, limits, actual, source, plus, count))
        return;

    double actual_rest[SCALAR_BLOCK], expected_rest[SCALAR_BLOCK];
    for (size_t i = 0; i < count; i++) {
        actual_rest[i] = 0;
        expected_rest[i] = offset_rest;
    }
    add_remainders(scalar, comparison->block + offset, actual, 1, actual_rest, count);
    add_term_remainders(&comparison->source, scalar, offset, source, reference->scale,
                        expected_rest, count);
    add_term_remainders(&comparison->plus, scalar, offset, plus, 1, expected_rest, count);

    double least_size = comparison->typical_sizes ? comparison->typical_sizes[field] : 0;
    for (size_t i = 0; i < count; i++) {
        double scaled = reference->scale * source[i];
        double expected = scaled + plus[i] + reference->offset;
        double size = fabs(scaled) + fabs(plus[i]) + fabs(reference->offset);
        size = size < least_size ? least_size : size;
        double error = fabs(actual[i] - expected + (actual_rest[i] - expected_rest[i]));
        if (isfinite(size) ? error <= limits.absolute + limits.right * size : actual[i] == expected)
            continue;
        size_t at = offset + i * scalars[scalar].size;
        if (reference->typical && isnan(actual[i]) && isnan(expected) &&
            is_matching_nan(comparison, scalar, at))
            continue;
        Differences *found = comparison->differences;
        bool doubtful = isfinite(size) && error <= limits.absolute + limits.wrong * size;
        Mismatch *mismatch = doubtful ? &found->doubtful : &found->wrong;
        if (note(comparison, mismatch, at)) {
            print_real(mismatch->actual, sizeof mismatch->actual, scalar, actual[i],
                       actual_rest[i]);
            print_real(mismatch->expected, sizeof mismatch->expected, scalar, expected,
                       expected_rest[i]);
        }
    }
}

static void compare_integers(const Comparison *comparison, size_t offset, Scalar scalar,
                             size_t count) {
    const Reference *reference = comparison->reference;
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
        if (equal || !note(comparison, wrong, offset + i * scalars[scalar].size))
            continue;
        snprintf(wrong->actual, sizeof wrong->actual,
                 scalar == SCALAR_ULONG ? "%" PRIu64 : "%" PRId64, actual[i]);
        snprintf(wrong->expected, sizeof wrong->expected,
                 from == SCALAR_ULONG ? "%" PRIu64 : "%" PRId64, expected[i]);
    }
}

static bool is_exact(const Comparison *comparison, Scalar scalar) {
    const Reference *reference = comparison->reference;
    return !scalar_is_real(scalar) && !scalar_is_real(term_scalar(&comparison->source, scalar)) &&
           !scalar_is_real(term_scalar(&comparison->plus, scalar)) && reference->whole &&
           (reference->typical || (reference->relative <= 0 && reference->absolute == 0));
}

static void compare_run(void *context, size_t field, size_t offset, Scalar scalar, size_t count) {
    const Comparison *comparison = context;
    if (is_exact(comparison, scalar))
        compare_integers(comparison, offset, scalar, count);
    else
        compare_reals(comparison, field, offset, scalar, count);
}

static bool fetch_term(const Term *term, size_t first, size_t count, Error *error) {
    size_t size = term->bytes_per_element;
    return !term->array ||
           transfer_read(term->array->memory, first * size, count * size, term->block, error);
}

static bool compare_block(void *context, void *block, size_t first, size_t count, Error *error) {
    Comparison *comparison = context;
    comparison->block = block;
    comparison->first = first;
    if (!fetch_term(&comparison->source, first, count, error) ||
        !fetch_term(&comparison->plus, first, count, error))
        return false;
    fields_each_run(comparison->type, count, compare_run, comparison);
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
    *comparison->differences = (Differences){0};
    return array_read_blocks(actual, compare_block, comparison, error);
}

/* The typical sizes cost a pass of their own, so they wait until a value needs them. */
static bool compare_by_typical_sizes(const Array *actual, Comparison comparison, Error *error) {
    double *sizes = fields_typical_sizes(comparison.source.array, error);
    comparison.typical_sizes = sizes;
    bool ok = sizes && compare_all(actual, &comparison, error);
    free(sizes);
    return ok;
}

bool compare_arrays(const Array *actual, const Reference *reference, Differences *differences,
                    Error *error) {
    Comparison comparison = {
        .type = actual->type, .reference = reference, .differences = differences};
    bool ok = open_term(&comparison.source, reference->source, actual, error) &&
              open_term(&comparison.plus, reference->plus, actual, error) &&
              compare_all(actual, &comparison, error);
    size_t unsettled = ok ? differences->wrong.count + differences->doubtful.count : 0;
    if (reference->typical && reference->source && unsettled > 0)
        ok = compare_by_typical_sizes(actual, comparison, error);
    free(comparison.source.block);
    free(comparison.plus.block);
    return ok;
}
