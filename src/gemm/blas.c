#include "gemm/blas.h"

#include "gemm/location.h"

static bool check_trans(int trans, const char *name, Error *error) {
    return trans == HMEM_NO_TRANS || trans == HMEM_TRANS || trans == HMEM_CONJ_TRANS ||
           FAIL(error, ERROR_MISUSE, "%s is %d, not 111 (no transpose), 112 or 113", name, trans);
}

/* How many elements a matrix's buffer needs, or SIZE_MAX if that overflows. */
static size_t end_of(const Call *call, int matrix, size_t count) {
    const Placement *at = &call->at[matrix];
    size_t rows = 0, products = 0, end = 0;
    bool overflows = __builtin_mul_overflow(call_rows(call, matrix) - 1, at->pitch, &rows) ||
                     __builtin_mul_overflow(count - 1, at->stride, &products) ||
                     __builtin_add_overflow(rows, products, &end) ||
                     __builtin_add_overflow(end, at->offset, &end) ||
                     __builtin_add_overflow(end, call_columns(call, matrix), &end);
    return overflows ? SIZE_MAX : end;
}

#define ASK_BUFFER(what, into)                                                                     \
    (clGetMemObjectInfo(buffer, what, sizeof(into), &(into), NULL) == CL_SUCCESS)

static bool check_buffer(const Call *call, int matrix, char name, cl_mem buffer, cl_context context,
                         Location *location, Error *error) {
    size_t bytes = 0;
    cl_mem_object_type type = 0;
    cl_context owner = NULL;
    if (!buffer)
        return FAIL(error, ERROR_MISUSE, "%c is NULL", name);
    if (!ASK_BUFFER(CL_MEM_TYPE, type) || type != CL_MEM_OBJECT_BUFFER ||
        !ASK_BUFFER(CL_MEM_SIZE, bytes) || !location_of_buffer(buffer, location, error) ||
        clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof(cl_context), &owner, NULL) != CL_SUCCESS)
        return FAIL(error, ERROR_MISUSE, "%c is not a buffer", name);
    if (owner != context)
        return FAIL(error, ERROR_MISUSE, "%c belongs to another context than the queue", name);
    if (matrix == MATRIX_C && (location->flags & CL_MEM_READ_ONLY))
        return FAIL(error, ERROR_MISUSE, "c is CL_MEM_READ_ONLY");
    if (matrix != MATRIX_C && (location->flags & CL_MEM_WRITE_ONLY))
        return FAIL(error, ERROR_MISUSE, "%c must be read, but is CL_MEM_WRITE_ONLY", name);
    size_t holds = bytes / call_element_size(call);
    size_t needs = end_of(call, matrix, call->request.count);
    return needs <= holds ||
           FAIL(error, ERROR_MISUSE, "%c is too small: it holds %zu elements, and needs %s%zu",
                name, holds, needs == SIZE_MAX ? "more than " : "", needs);
}

/* The results of a batch lie one after the other, or side by side within the same rows. */
static bool check_results_apart(const Call *call, Error *error) {
    const Placement *at = &call->at[MATRIX_C];
    size_t count = call->request.count, n = call->request.n;
    return count == 1 || at->stride >= end_of(call, MATRIX_C, 1) - at->offset ||
           (at->stride >= n && (count - 1) * at->stride + n <= at->pitch) ||
           FAIL(error, ERROR_MISUSE, "c_stride is %zu, so the results would overlap", at->stride);
}

/* A column-major matrix is its row-major transpose, and Cᵀ = Bᵀ·Aᵀ. */
static hmem_product as_row_major(const hmem_product *product) {
    hmem_product same = *product;
    if (product->layout == HMEM_COLUMN_MAJOR) {
        same.m = product->n, same.n = product->m;
        same.a = product->b, same.b = product->a;
        same.trans_a = product->trans_b, same.trans_b = product->trans_a;
    }
    return same;
}

/* What the application calls the row-major call's C, A and B. */
static const char *names_in(const hmem_product *product) {
    return product->layout == HMEM_COLUMN_MAJOR ? "cba" : "cab";
}

static Placement placement_of(hmem_matrix matrix) {
    return (Placement){matrix.offset, matrix.ld, matrix.stride};
}

bool blas_to_call(const hmem_product *product, Call *call, Error *error) {
    if (!product)
        return FAIL(error, ERROR_MISUSE, "the product is NULL");
    if (product->type != HMEM_FLOAT && product->type != HMEM_DOUBLE)
        return FAIL(error, ERROR_MISUSE, "type is %d, not HMEM_FLOAT or HMEM_DOUBLE",
                    product->type);
    if (product->layout != HMEM_ROW_MAJOR && product->layout != HMEM_COLUMN_MAJOR)
        return FAIL(error, ERROR_MISUSE, "layout is %d, not 101 (row-major) or 102 (column-major)",
                    product->layout);
    if (!check_trans(product->trans_a, "trans_a", error) ||
        !check_trans(product->trans_b, "trans_b", error))
        return false;
    const hmem_product same = as_row_major(product);
    *call = (Call){.request = {.m = same.m,
                               .n = same.n,
                               .k = same.k,
                               .count = same.count,
                               .is_double = same.type == HMEM_DOUBLE,
                               .transpose_a = same.trans_a != HMEM_NO_TRANS,
                               .transpose_b = same.trans_b != HMEM_NO_TRANS},
                   .at = {placement_of(same.c), placement_of(same.a), placement_of(same.b)},
                   .alpha = same.alpha,
                   .beta = same.beta};
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        size_t least = call_columns(call, matrix) ? call_columns(call, matrix) : 1;
        if (call->at[matrix].pitch < least)
            return FAIL(error, ERROR_MISUSE, "ld%c is %zu, and must be at least %zu",
                        names_in(product)[matrix], call->at[matrix].pitch, least);
    }
    return call_simplify(call, error);
}

bool blas_buffers(const hmem_product *product, cl_context context, Call *call,
                  cl_mem buffers[MATRICES], Error *error) {
    const hmem_product same = as_row_major(product);
    const cl_mem given[MATRICES] = {same.c.buffer, same.a.buffer, same.b.buffer};
    const char *names = names_in(product);
    Location location[MATRICES] = {0};
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        buffers[matrix] = call_uses(call, matrix) ? given[matrix] : NULL;
        if (call_uses(call, matrix) && !check_buffer(call, matrix, names[matrix], given[matrix],
                                                     context, &location[matrix], error))
            return false;
    }
    return call->request.count == 0 ||
           (check_results_apart(call, error) && locations_check(call, location, names, error));
}
