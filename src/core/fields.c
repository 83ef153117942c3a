#include "core/fields.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t member_count(const Type *type) {
    return type->kind == TYPE_STRUCT ? type->count : 0;
}

static bool has_items(const Type *type) {
    return type->kind == TYPE_VECTOR || type->kind == TYPE_LIST;
}

static size_t field_count(const Type *type) {
    if (has_items(type))
        return field_count(type->element);
    size_t count = type->kind == TYPE_SCALAR;
    for (size_t i = 0; i < member_count(type); i++)
        count += type->fields[i].shadowed ? 0 : field_count(type->fields[i].type);
    return count;
}

typedef struct {
    FieldVisitor visit;
    void *context;
} Walk;

static void visit_scalars(const Walk *walk, size_t field, size_t offset, Scalar scalar,
                          size_t count) {
    for (size_t done = 0; done < count; done += SCALAR_BLOCK)
        walk->visit(walk->context, field, offset + done * scalars[scalar].size, scalar,
                    count - done < SCALAR_BLOCK ? count - done : SCALAR_BLOCK);
}

static void visit_elements(const Walk *walk, const Type *type, size_t field, size_t offset,
                           size_t count) {
    if (type_is_dense(type)) {
        visit_scalars(walk, field, offset, type->scalar, count * type->count);
        return;
    }
    for (size_t i = 0; i < count; i++, offset += type->size) {
        if (has_items(type))
            visit_elements(walk, type->element, field, offset, type->count);
        for (size_t m = 0, next = field; m < member_count(type); m++) {
            const Field *member = &type->fields[m];
            if (member->shadowed)
                continue;
            visit_elements(walk, member->type, next, offset + member->offset, 1);
            next += field_count(member->type);
        }
    }
}

void fields_each_run(const Type *type, size_t count, FieldVisitor visit, void *context) {
    visit_elements(&(Walk){visit, context}, type, 0, 0, count);
}

void fields_describe(const Type *type, size_t offset, char *text, size_t size) {
    text[0] = '\0';
    while (has_items(type) || member_count(type) > 0) {
        size_t used = strlen(text);
        if (has_items(type)) {
            type = type->element;
            snprintf(text + used, size - used, "[%zu]", offset / type->size + 1);
            offset %= type->size;
        } else {
            const Field *member = &type->fields[member_count(type) - 1];
            while (member > type->fields && (member->shadowed || member->offset > offset))
                member--;
            snprintf(text + used, size - used, ".%s", member->name);
            offset -= member->offset;
            type = member->type;
        }
    }
}

/* Sizes are counted by a double's exponent and the first three bits of its fraction. */
enum { BIN_SHIFT = 49, BINS = 1 << (63 - BIN_SHIFT) };

/* Zeros say nothing of a sparse array's scale, so they are left out, unless so few values remain
 * that one large value could be their median. */
enum { FEWEST_WITHOUT_ZEROS = 16 };

/* Nor does a large value that fills its bin alone, as 1e30 does where it marks what is not yet
 * known. It counts once. Smaller ones may be the full scale of 16 bits. */
static const double LEAST_MARKER = 65537;

typedef struct {
    size_t count;
    double last; /* the size that was counted last */
    bool is_mixed;
} Bin;

typedef struct {
    const Type *type;
    const char *block;
    Bin (*bins)[BINS]; /* by field */
} Histograms;

static void count_run(void *context, size_t field, size_t offset, Scalar scalar, size_t count) {
    const Histograms *histograms = context;
    double values[SCALAR_BLOCK];
    scalar_load_reals(scalar, histograms->block + offset, values, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        Bin *bin = &histograms->bins[field][(bits >> BIN_SHIFT) % BINS];
        bin->is_mixed |= bin->count > 0 && bin->last != fabs(values[i]);
        bin->last = fabs(values[i]);
        bin->count += isfinite(values[i]) != 0;
    }
}

static bool count_block(void *context, void *block, size_t first, size_t count, Error *error) {
    (void)first;
    (void)error;
    Histograms *histograms = context;
    histograms->block = block;
    fields_each_run(histograms->type, count, count_run, histograms);
    return true;
}

static size_t weight_of(const Bin *bin) {
    return bin->count > 0 && !bin->is_mixed && bin->last >= LEAST_MARKER ? 1 : bin->count;
}

static double median_of(const Bin bins[BINS]) {
    size_t others = 0;
    for (size_t bin = 1; bin < BINS; bin++)
        others += weight_of(&bins[bin]);
    size_t zeros = others < FEWEST_WITHOUT_ZEROS ? bins[0].count : 0;
    uint64_t bin = 0;
    for (size_t seen = zeros; 2 * seen < zeros + others;)
        seen += weight_of(&bins[++bin]);
    uint64_t middle = bin ? (2 * bin + 1) << (BIN_SHIFT - 1) : 0;
    double median;
    memcpy(&median, &middle, sizeof median);
    return median;
}

double *fields_typical_sizes(const Array *array, Error *error) {
    size_t fields = field_count(array->type);
    Histograms histograms = {.type = array->type};
    histograms.bins = allocate(fields, sizeof *histograms.bins, error);
    bool counted = histograms.bins && array_read_blocks(array, count_block, &histograms, error);
    double *sizes = counted ? allocate(fields, sizeof *sizes, error) : NULL;
    for (size_t field = 0; sizes && field < fields; field++)
        sizes[field] = median_of(histograms.bins[field]);
    free(histograms.bins);
    return sizes;
}
