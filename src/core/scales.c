#include "core/scales.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The typical size of many values is the median of the distinct ones. A value that recurs, such as
 * a marker for missing data, then counts once, and cannot pass for the scale of the rest. */

enum { SAMPLED_SIZES = 127 };

/* The sizes that have the smallest hashes, which are a fair sample of the distinct ones. */
typedef struct {
    size_t count;
    double sizes[SAMPLED_SIZES];
} SizeSample;

/* One to one, so equal hashes are equal sizes. The constant keeps zero from always coming first. */
static uint64_t hash_of(double size) {
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits = (bits ^ bits >> 32 ^ UINT64_C(0x5851f42d4c957f2d)) * UINT64_C(0x9e3779b97f4a7c15);
    return (bits ^ bits >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

static void add_size(SizeSample *sample, double value) {
    double size = fabs(value), *sizes = sample->sizes;
    uint64_t hash = hash_of(size);
    bool is_full = sample->count == SAMPLED_SIZES;
    if (!isfinite(size) || (is_full && hash >= hash_of(sizes[SAMPLED_SIZES - 1])))
        return;
    size_t place = 0;
    for (size_t end = sample->count; place < end;) {
        size_t middle = (place + end) / 2;
        if (sizes[middle] == size)
            return;
        if (hash_of(sizes[middle]) < hash)
            place = middle + 1;
        else
            end = middle;
    }
    sample->count += !is_full;
    memmove(sizes + place + 1, sizes + place, (sample->count - place - 1) * sizeof *sizes);
    sizes[place] = size;
}

static int by_size(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The median of a sample can lie a tenth of the ranks below that of all the sizes. Where sizes span
 * many powers of ten, a right result would then fail by chance, so a sample errs on the high side.
 */
static double median_of(SizeSample *sample) {
    if (sample->count == 0)
        return 0;
    qsort(sample->sizes, sample->count, sizeof *sample->sizes, by_size);
    if (sample->count == SAMPLED_SIZES)
        return sample->sizes[SAMPLED_SIZES * 6 / 10];
    return sample->sizes[(sample->count - 1) / 2];
}

typedef struct {
    SizeSample sizes, updates;
    double size, update; /* the typical ones, or 0 until they are settled */
    bool differs;
    size_t offset; /* of a value that differs, in its block */
    /* For each of two wrong answers: whether it is wrong here, and whether it would fail. */
    bool zero_is_wrong, zero_fails, before_is_wrong, before_fails;
} Lane;

/* An array of plain numbers may interleave records of 2, 3, 4, 6 or 12 values. */
enum { PLACES = 12 };

struct Scales {
    const Type *type;
    double largest_at[PLACES]; /* of plain numbers, by their index modulo PLACES */
    size_t lane_count;
    Lane lanes[];
};

Scales *scales_create(const Type *type, Error *error) {
    size_t lane_count = lanes_count(type);
    Scales *scales = allocate(1, sizeof *scales + lane_count * sizeof(Lane), error);
    if (scales) {
        scales->type = type;
        scales->lane_count = lane_count;
    }
    return scales;
}

/* Unlike fmax, this needs no library call. It keeps `a` if either is NaN. */
static double larger(double a, double b) {
    return b > a ? b : a;
}

static size_t first_place(const Scales *scales, RunValues values) {
    return (values.first_element + values.run->offset / scales->type->size) % PLACES;
}

void scales_sample(Scales *scales, RunValues values) {
    size_t place = first_place(scales, values);
    for (size_t i = 0; i < values.run->count; i++) {
        Lane *lane = &scales->lanes[run_lane(values.run, i)];
        add_size(&lane->sizes, values.expected[i]);
        if (values.before)
            add_size(&lane->updates, values.expected[i] - values.before[i]);
        if (scales->type->kind == TYPE_SCALAR) {
            double *largest = &scales->largest_at[(place + i) % PLACES];
            *largest = larger(*largest, fabs(values.expected[i]));
        }
    }
}

void scales_settle(Scales *scales) {
    for (Lane *lane = scales->lanes; lane < scales->lanes + scales->lane_count; lane++)
        *lane = (Lane){.size = median_of(&lane->sizes), .update = median_of(&lane->updates)};
}

/* A place whose values are all this much smaller than the rest holds another kind of thing. */
static const double FAR_SMALLER = 0x1p-10;

static double typical_size(const Scales *scales, const Lane *lane, size_t place) {
    double largest = scales->largest_at[place % PLACES];
    return largest > 0 && largest < FAR_SMALLER * lane->size ? largest : lane->size;
}

/* Rounding moves a value that is updated by a few units in its last place. */
enum { UPDATE_ULPS = 4 };

void scales_allow(Scales *scales, RunValues values, double tolerance, double absolute,
                  Allowance *allowances) {
    const Run *run = values.run;
    size_t place = first_place(scales, values);
    double rounding = fmin(UPDATE_ULPS * scalars[run->scalar].epsilon, tolerance);
    for (size_t i = 0; i < run->count; i++) {
        double expected = values.expected[i];
        if (!isfinite(expected))
            continue;
        Lane *lane = &scales->lanes[run_lane(run, i)];
        double size = larger(fabs(expected), typical_size(scales, lane, place + i));
        double update = values.before ? expected - values.before[i] : expected;
        double update_size = larger(fabs(update), lane->update);
        double scale = values.before && update_size < size ? update_size : size;
        double allowed = absolute + larger(tolerance * scale, rounding * size);
        allowances[i] = (Allowance){size, update, scale, allowed};

        lane->zero_is_wrong |= expected != 0;
        lane->zero_fails |= fabs(expected) > allowed;
        lane->before_is_wrong |= update != 0;
        lane->before_fails |= !(fabs(update) <= allowed);
        if (values.actual[i] != expected) {
            lane->differs = true;
            lane->offset = run_offset(run, i);
        }
    }
}

bool scales_find_blind_lane(const Scales *scales, PartName name) {
    for (const Lane *lane = scales->lanes; lane < scales->lanes + scales->lane_count; lane++) {
        bool passes_zero = lane->zero_is_wrong && !lane->zero_fails;
        bool passes_before = lane->before_is_wrong && !lane->before_fails;
        if (lane->differs && (passes_zero || passes_before)) {
            lanes_name_part(scales->type, lane->offset % scales->type->size, name);
            return true;
        }
    }
    return false;
}
