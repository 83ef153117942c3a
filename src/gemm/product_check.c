/* Some rows are recomputed exactly, and give the error that is reported. The rest are screened:
 * groups of columns of B and of C are folded into one with random signs, and A times the folded B
 * must give the folded C. A group that fails, or is not finite, is then recomputed exactly too. */
#include "gemm/product_check.h"

#include "core/mapping.h"
#include "core/random.h"

#include <math.h>
#include <stdlib.h>

/* Multiplications that the exact rows, and the screening, may each take. */
#define BUDGET 0x1p26

typedef struct {
    Scalar scalar;
    const char *data;
    size_t columns;
} Matrix;

typedef struct {
    Matrix a, b, c;
    size_t m, n, k;
    double tolerance, underflow;
    size_t group, groups;           /* columns in a group, and groups in a row */
    double *folded, *norms;         /* k × groups: B's signed sums, and their 2-norms */
    double *signs, *values;         /* n each */
    double *exact, *magnitudes;     /* n each: part of a row of a·b, and of |a|·|b| */
    double *screen, *screen_bounds; /* groups each */
    double *row_of_a;               /* k */
    ProductVerdict *verdict;
} Checker;

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static void load(const Matrix *matrix, size_t row, size_t first, size_t count, double *values) {
    size_t offset = (row * matrix->columns + first) * scalars[matrix->scalar].size;
    scalar_load_reals(matrix->scalar, matrix->data + offset, values, count);
}

static void judge(const Checker *self, size_t row, size_t column, double actual, double expected,
                  double magnitude) {
    /* Where a partial sum can overflow, whether it gives Inf or NaN depends on the order. */
    if (!isfinite(actual) && !(magnitude < scalars[self->c.scalar].largest))
        return;
    double excess = fabs(actual - expected) - self->underflow;
    if (!isfinite(excess) || excess > self->tolerance * magnitude)
        *self->verdict = (ProductVerdict){INFINITY, true, row, column, actual, expected};
    else if (excess > 0)
        self->verdict->largest_error = fmax(self->verdict->largest_error, excess / magnitude);
}

static void check_exactly(const Checker *self, size_t row, size_t first, size_t count) {
    double *restrict exact = self->exact, *restrict magnitudes = self->magnitudes;
    for (size_t j = 0; j < count; j++)
        exact[j] = magnitudes[j] = 0;
    for (size_t term = 0; term < self->k; term++) {
        load(&self->b, term, first, count, self->values);
        for (size_t j = 0; j < count; j++) {
            double product = self->row_of_a[term] * self->values[j];
            exact[j] += product;
            magnitudes[j] += fabs(product);
        }
    }
    load(&self->c, row, first, count, self->values);
    for (size_t j = 0; j < count && !self->verdict->is_wrong; j++)
        judge(self, row, first + j, self->values[j], exact[j], magnitudes[j]);
}

/* Folds a row. The squares of doubles need a long double's range. */
static void fold(const Checker *self, const Matrix *matrix, size_t row, double *sums,
                 double *norms) {
    load(matrix, row, 0, self->n, self->values);
    for (size_t group = 0; group < self->groups; group++) {
        size_t end = smaller((group + 1) * self->group, self->n);
        long double sum = 0, squares = 0;
        for (size_t j = group * self->group; j < end; j++) {
            long double value = self->signs[j] * self->values[j];
            sum += value;
            squares += value * value;
        }
        sums[group] = (double)sum;
        if (norms)
            norms[group] = (double)sqrtl(squares);
    }
}

/* Random signs make a group's errors add up like their 2-norm, which |a|·norms bounds. */
static void screen_row(const Checker *self, size_t row) {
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
    for (size_t group = 0; group < self->groups && !self->verdict->is_wrong; group++) {
        size_t first = group * self->group;
        if (!isfinite(difference[group]) || !isfinite(bounds[group]) ||
            fabs(difference[group]) > self->tolerance * bounds[group])
            check_exactly(self, row, first, smaller(self->group, self->n - first));
    }
}

static void check_rows(const Checker *self, size_t exact_rows) {
    for (size_t j = 0; j < self->n; j++)
        self->signs[j] = random_bits(0, j) % 2 ? 1 : -1;
    for (size_t term = 0; term < self->k && exact_rows < self->m; term++)
        fold(self, &self->b, term, self->folded + term * self->groups,
             self->norms + term * self->groups);
    /* An odd stride meets every position in a tile. The last row is always exact. */
    size_t stride = exact_rows < self->m ? (self->m / exact_rows - 1) | 1 : 1;
    for (size_t row = 0; row < self->m && !self->verdict->is_wrong; row++) {
        size_t from_end = self->m - 1 - row;
        load(&self->a, row, 0, self->k, self->row_of_a);
        if (from_end % stride == 0 && from_end / stride < exact_rows)
            check_exactly(self, row, 0, self->n);
        else
            screen_row(self, row);
    }
}

static double *take(double **next, size_t count) {
    *next += count;
    return *next - count;
}

static bool check_mapped(const Product *product, Mapping *const mappings[3],
                         ProductVerdict *verdict, Error *error) {
    size_t m = product->c->shape[0], n = product->c->shape[1], k = product->a->shape[1];
    const ScalarInfo *type = &scalars[product->c->type->scalar];
    double terms = (double)k, row_cost = terms * (double)n;
    double roundings = 4 + (product->random_inputs ? 2 * sqrt(terms) : terms);
    size_t group = (size_t)fmin(ceil(row_cost * (double)m / BUDGET), (double)n);
    size_t groups = (n + group - 1) / group;
    double *work = allocate(2 * (k + 1) * groups + 4 * n + k, sizeof(double), error), *next = work;
    if (!work)
        return false;
    Checker self = {
        .a = {product->a->type->scalar, mappings[0]->data, k},
        .b = {product->b->type->scalar, mappings[1]->data, n},
        .c = {product->c->type->scalar, mappings[2]->data, n},
        .m = m,
        .n = n,
        .k = k,
        .tolerance = product->tolerance > 0 ? product->tolerance : roundings * type->epsilon,
        .underflow = terms * type->tiniest,
        .group = group,
        .groups = groups,
        .verdict = verdict,
    };
    self.folded = take(&next, k * groups);
    self.norms = take(&next, k * groups);
    self.signs = take(&next, n);
    self.values = take(&next, n);
    self.exact = take(&next, n);
    self.magnitudes = take(&next, n);
    self.screen = take(&next, groups);
    self.screen_bounds = take(&next, groups);
    self.row_of_a = take(&next, k);
    check_rows(&self, product->exact_rows ? product->exact_rows : (size_t)ceil(BUDGET / row_cost));
    free(work);
    return true;
}

static bool is_matrix(const Array *array) {
    return array->rank == 2 && array->count > 0 && array->type->kind == TYPE_SCALAR &&
           array->type->size == scalars[array->type->scalar].size &&
           scalar_is_real(array->type->scalar);
}

bool check_product(const Product *product, ProductVerdict *verdict, Error *error) {
    const Array *a = product->a, *b = product->b, *c = product->c, *arrays[] = {a, b, c};
    if (!is_matrix(a) || !is_matrix(b) || !is_matrix(c))
        return FAIL(error, ERROR_MISUSE, "a product needs two-dimensional arrays of reals");
    if (a->shape[1] != b->shape[0] || c->shape[0] != a->shape[0] || c->shape[1] != b->shape[1])
        return FAIL(error, ERROR_MISUSE, "%zux%zu times %zux%zu does not give %zux%zu", a->shape[0],
                    a->shape[1], b->shape[0], b->shape[1], c->shape[0], c->shape[1]);
    *verdict = (ProductVerdict){0};
    Mapping *mappings[3];
    size_t opened = 0;
    for (; opened < 3; opened++) {
        const Array *array = arrays[opened];
        mappings[opened] =
            mapping_open(array->memory, ACCESS_READ, 0, array->count * array->type->size, error);
        if (!mappings[opened])
            break;
    }
    bool ok = opened == 3 && check_mapped(product, mappings, verdict, error);
    while (opened > 0)
        ok = mapping_close_after(mappings[--opened], ok, error);
    return ok;
}
