/* Some rows are recomputed exactly, and give the error that is reported. The rest are screened:
 * groups of columns of B and of C are folded into one with random signs, and A times the folded B
 * must give the folded C about as closely as the exact rows came. A group that does not, or is not
 * finite, is then recomputed exactly too. */
#include "gemm/product_check.h"

#include "core/mapping.h"
#include "core/random.h"
#include "gemm/rounding.h"
#include "gemm/shapes.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Multiplications that the exact rows and the screening may take. */
#define EXACT_BUDGET 0x1p24
#define SCREEN_BUDGET 0x1p25

/* An error of more than this share of a sum is never called right, even if rounding explains it. */
#define RESOLUTION 0x1p-7

typedef struct {
    Scalar scalar;
    const char *data; /* row-major */
    size_t columns;
} Matrix;

typedef struct {
    Matrix a, b, c;
    size_t m, n, k, product;
    double tolerance, underflow, epsilon, resolution;
    size_t group, groups;                         /* columns in a group, and groups in a row */
    double *folded, *norms;                       /* k × groups: B's signed sums, and 2-norms */
    double *signs, *values;                       /* n each */
    double *exact, *carries, *magnitudes, *peaks; /* n each: of the sums in part of a row */
    double *screen, *screen_bounds;               /* groups each */
    double *row_of_a, *terms;                     /* k each */
    bool has_signal;                              /* some element is close to its own value */
    ProductVerdict drowned, *verdict;             /* an element that is not, and the result */
} Checker;

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static void load(const Matrix *matrix, size_t row, size_t first, size_t count, double *values) {
    size_t offset = (row * matrix->columns + first) * scalars[matrix->scalar].size;
    scalar_load_reals(matrix->scalar, matrix->data + offset, values, count);
}

static bool is_wrong(const Checker *self) {
    return self->verdict->outcome == PRODUCT_WRONG;
}

/* Judges an error by the terms of its own sum, which is number `j` of those just recomputed. */
static ProductOutcome weigh(const Checker *self, size_t column, size_t j, double error) {
    double magnitude = self->magnitudes[j], peak = self->peaks[j];
    if (self->tolerance > 0)
        return error > self->tolerance * magnitude ? PRODUCT_WRONG : PRODUCT_RIGHT;
    if (error > usual_rounding(self->k, magnitude, peak, self->epsilon)) {
        for (size_t term = 0; term < self->k; term++) {
            load(&self->b, term, column, 1, &self->terms[term]);
            self->terms[term] *= self->row_of_a[term];
        }
        if (!rounding_explains(error, self->terms, self->k, magnitude, self->epsilon))
            return PRODUCT_WRONG;
    }
    return error > self->resolution * peak ? PRODUCT_UNDECIDED : PRODUCT_RIGHT;
}

static void judge(Checker *self, size_t row, size_t column, size_t j) {
    double actual = self->values[j], expected = self->exact[j] + self->carries[j];
    /* Where a partial sum can overflow, whether it gives Inf or NaN depends on the order. */
    if (!isfinite(actual) && !(self->magnitudes[j] < scalars[self->c.scalar].largest))
        return;
    double error = fabs(actual - self->exact[j] - self->carries[j]) - self->underflow;
    ProductVerdict *verdict = self->verdict;
    ProductVerdict found = {PRODUCT_UNDECIDED, 0, self->product, row, column, actual, expected};
    if (expected != 0 && error <= self->resolution * fabs(expected))
        self->has_signal = true;
    else if (expected != 0 && self->tolerance == 0)
        self->drowned = found;
    if (error <= 0)
        return;
    found.outcome = isfinite(error) ? weigh(self, column, j, error) : PRODUCT_WRONG;
    double largest = fmax(verdict->largest_error, error / self->magnitudes[j]);
    if (found.outcome > verdict->outcome)
        *verdict = found;
    verdict->largest_error = largest;
}

/* Adds `a` times a row of B to the sums. Plain doubles are exact enough for narrower types; for
 * doubles, `carries` keeps what each addition rounds away. */
static void add_terms(const Checker *self, double a, size_t count) {
    const double *restrict b = self->values;
    double *restrict exact = self->exact, *restrict carries = self->carries;
    double *restrict magnitudes = self->magnitudes, *restrict peaks = self->peaks;
    for (size_t j = 0; j < count && self->c.scalar == SCALAR_DOUBLE; j++) {
        double term = a * b[j], added = (exact[j] + term) - exact[j];
        carries[j] += (exact[j] - ((exact[j] + term) - added)) + (term - added);
    }
    for (size_t j = 0; j < count; j++) {
        double term = a * b[j], sum = exact[j] + term;
        exact[j] = sum;
        magnitudes[j] += fabs(term);
        peaks[j] = fabs(sum) > peaks[j] ? fabs(sum) : peaks[j];
    }
}

static void check_exactly(Checker *self, size_t row, size_t first, size_t count) {
    for (size_t j = 0; j < count; j++)
        self->exact[j] = self->carries[j] = self->magnitudes[j] = self->peaks[j] = 0;
    for (size_t term = 0; term < self->k; term++) {
        load(&self->b, term, first, count, self->values);
        add_terms(self, self->row_of_a[term], count);
    }
    load(&self->c, row, first, count, self->values);
    for (size_t j = 0; j < count && !is_wrong(self); j++)
        judge(self, row, first + j, j);
}

/* A square may overflow or underflow here. That does no harm: it only has its group recomputed. */
static void fold(const Checker *self, const Matrix *matrix, size_t row, double *sums,
                 double *norms) {
    load(matrix, row, 0, self->n, self->values);
    for (size_t group = 0; group < self->groups; group++) {
        size_t end = smaller((group + 1) * self->group, self->n);
        double sum = 0, squares = 0;
        for (size_t j = group * self->group; j < end; j++) {
            sum += self->signs[j] * self->values[j];
            squares += self->values[j] * self->values[j];
        }
        sums[group] = sum;
        if (norms)
            norms[group] = sqrt(squares);
    }
}

/* Random signs make a group's errors add up like their 2-norm, which |a|·norms bounds. */
static void screen_row(Checker *self, size_t row) {
    double *restrict difference = self->screen, *restrict bounds = self->screen_bounds;
    fold(self, &self->c, row, difference, NULL);
    for (size_t group = 0; group < self->groups; group++)
        bounds[group] = 0;
    for (size_t term = 0; term < self->k; term++) {
        double a = self->row_of_a[term];
        for (size_t group = 0; group < self->groups; group++) {
            difference[group] -= a * self->folded[term * self->groups + group];
            bounds[group] += fabs(a) * self->norms[term * self->groups + group];
        }
    }
    double own_rounding = sqrt((double)(self->k + self->group)) * DBL_EPSILON;
    for (size_t group = 0; group < self->groups && !is_wrong(self); group++) {
        double allowed = fmax(4 * self->verdict->largest_error, own_rounding);
        allowed = self->tolerance > 0 ? fmin(allowed, self->tolerance) : allowed;
        size_t first = group * self->group;
        if (!isfinite(difference[group]) || !isfinite(bounds[group]) ||
            fabs(difference[group]) > allowed * bounds[group])
            check_exactly(self, row, first, smaller(self->group, self->n - first));
    }
}

/* The exact rows come first, because their error decides what the screening lets pass. */
static void check_rows(Checker *self, size_t exact_rows) {
    /* An odd stride meets every position in a tile. The last row is always exact. */
    size_t stride = exact_rows < self->m ? (self->m / exact_rows - 1) | 1 : 1;
    for (size_t i = smaller(exact_rows, self->m); i-- > 0 && !is_wrong(self);) {
        load(&self->a, self->m - 1 - i * stride, 0, self->k, self->row_of_a);
        check_exactly(self, self->m - 1 - i * stride, 0, self->n);
    }
    if (exact_rows >= self->m || is_wrong(self))
        return;
    for (size_t term = 0; term < self->k; term++)
        fold(self, &self->b, term, self->folded + term * self->groups,
             self->norms + term * self->groups);
    for (size_t row = 0; row < self->m && !is_wrong(self); row++) {
        size_t from_end = self->m - 1 - row;
        if (from_end % stride == 0 && from_end / stride < exact_rows)
            continue;
        load(&self->a, row, 0, self->k, self->row_of_a);
        screen_row(self, row);
    }
}

/* One matrix of a batch. If `room` is not NULL, it is transposed into that. */
static Matrix matrix_of(const Array *array, const char *data, size_t product, char *room) {
    enum { BLOCK = 16 };
    size_t rows = array->shape[array->rank - 2], columns = array->shape[array->rank - 1];
    size_t size = array->type->size;
    data += (array->rank == 3 ? product : 0) * rows * columns * size;
    for (size_t left = 0; room && left < columns; left += BLOCK)
        for (size_t row = 0; row < rows; row++)
            for (size_t column = left; column < smaller(left + BLOCK, columns); column++)
                memcpy(room + (column * rows + row) * size, data + (row * columns + column) * size,
                       size);
    return (Matrix){array->type->scalar, room ? room : data, room ? rows : columns};
}

static double *take(double **next, size_t count) {
    *next += count;
    return *next - count;
}

static bool check_mapped(const Product *product, const Request *sides,
                         Mapping *const mappings[MATRICES], ProductVerdict *verdict, Error *error) {
    size_t count = sides->count, m = sides->m, n = sides->n, k = sides->k;
    const ScalarInfo *type = &scalars[product->c->type->scalar];
    double row_cost = (double)k * (double)n * (double)count;
    size_t group = (size_t)fmin(ceil(row_cost * (double)m / SCREEN_BUDGET), (double)n);
    size_t groups = (n + group - 1) / group;
    size_t a_room = product->transpose_a ? m * k : 0, b_room = product->transpose_b ? k * n : 0;
    double *work =
        allocate(2 * (k + 1) * groups + 6 * n + 2 * k + a_room + b_room, sizeof(double), error);
    if (!work)
        return false;
    Checker self = {
        .m = m,
        .n = n,
        .k = k,
        .tolerance = product->tolerance,
        .underflow = (double)k * type->tiniest,
        .epsilon = type->epsilon,
        .resolution = fmax(RESOLUTION, 32 * type->epsilon),
        .group = group,
        .groups = groups,
        .verdict = verdict,
    };
    double *next = work;
    self.folded = take(&next, k * groups);
    self.norms = take(&next, k * groups);
    self.signs = take(&next, n);
    self.values = take(&next, n);
    self.exact = take(&next, n);
    self.carries = take(&next, n);
    self.magnitudes = take(&next, n);
    self.peaks = take(&next, n);
    self.screen = take(&next, groups);
    self.screen_bounds = take(&next, groups);
    self.row_of_a = take(&next, k);
    self.terms = take(&next, k);
    char *a_copy = a_room ? (char *)take(&next, a_room) : NULL;
    char *b_copy = b_room ? (char *)take(&next, b_room) : NULL;
    for (size_t j = 0; j < n; j++)
        self.signs[j] = random_bits(0, j) % 2 ? 1 : -1;
    size_t rows = product->exact_rows ? product->exact_rows : (size_t)ceil(EXACT_BUDGET / row_cost);
    for (; self.product < count && !is_wrong(&self); self.product++) {
        self.a = matrix_of(product->a, mappings[MATRIX_A]->data, self.product, a_copy);
        self.b = matrix_of(product->b, mappings[MATRIX_B]->data, self.product, b_copy);
        self.c = matrix_of(product->c, mappings[MATRIX_C]->data, self.product, NULL);
        check_rows(&self, rows);
    }
    /* If every sum cancels to less than its rounding, even a C of zeros would have passed. */
    if (verdict->outcome == PRODUCT_RIGHT && !self.has_signal && self.drowned.outcome)
        *verdict = self.drowned;
    free(work);
    return true;
}

bool check_product(const Product *product, ProductVerdict *verdict, Error *error) {
    const Array *const arrays[MATRICES] = {product->c, product->a, product->b};
    Call call = {
        .request = {.transpose_a = product->transpose_a, .transpose_b = product->transpose_b}};
    if (!shapes_to_call(arrays, &call, error))
        return false;
    for (int matrix = 0; matrix < MATRICES; matrix++)
        if (arrays[matrix]->count == 0 || !scalar_is_real(arrays[matrix]->type->scalar))
            return FAIL(error, ERROR_MISUSE,
                        "a check needs two-dimensional arrays of reals that are not empty");
    *verdict = (ProductVerdict){0};
    Mapping *mappings[MATRICES];
    size_t opened = 0;
    for (; opened < MATRICES; opened++) {
        const Array *array = arrays[opened];
        mappings[opened] =
            mapping_open(array->memory, ACCESS_READ, 0, array->count * array->type->size, error);
        if (!mappings[opened])
            break;
    }
    bool ok = opened == MATRICES && check_mapped(product, &call.request, mappings, verdict, error);
    while (opened > 0)
        ok = mapping_close_after(mappings[--opened], ok, error);
    return ok;
}
