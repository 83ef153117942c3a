#include "gemm/blas.h"

#include "hmem.h"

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
                         Error *error) {
    size_t bytes = 0;
    cl_mem_flags flags = 0;
    cl_mem_object_type type = 0;
    cl_context owner = NULL;
    if (!buffer)
        return FAIL(error, ERROR_MISUSE, "%c is NULL", name);
    if (!ASK_BUFFER(CL_MEM_TYPE, type) || type != CL_MEM_OBJECT_BUFFER ||
        !ASK_BUFFER(CL_MEM_SIZE, bytes) || !ASK_BUFFER(CL_MEM_FLAGS, flags) ||
        clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof(cl_context), &owner, NULL) != CL_SUCCESS)
        return FAIL(error, ERROR_MISUSE, "%c is not a buffer", name);
    if (owner != context)
        return FAIL(error, ERROR_MISUSE, "%c belongs to another context than the queue", name);
    if (matrix == MATRIX_C && (flags & CL_MEM_READ_ONLY))
        return FAIL(error, ERROR_MISUSE, "c is CL_MEM_READ_ONLY");
    if ((matrix != MATRIX_C || call->beta != 0) && (flags & CL_MEM_WRITE_ONLY))
        return FAIL(error, ERROR_MISUSE, "%c must be read, but is CL_MEM_WRITE_ONLY", name);
    size_t holds = bytes / (call->request.is_double ? sizeof(double) : sizeof(float));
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

bool blas_to_call(const BlasArguments *arguments, cl_context context, Call *call,
                  cl_mem buffers[MATRICES], Error *error) {
    if (arguments->layout != HMEM_ROW_MAJOR && arguments->layout != HMEM_COLUMN_MAJOR)
        return FAIL(error, ERROR_MISUSE, "layout is %d, not 101 (row-major) or 102 (column-major)",
                    arguments->layout);
    if (!check_trans(arguments->trans_a, "trans_a", error) ||
        !check_trans(arguments->trans_b, "trans_b", error))
        return false;
    /* A column-major matrix is its row-major transpose, and Cᵀ = Bᵀ·Aᵀ. */
    bool swap = arguments->layout == HMEM_COLUMN_MAJOR;
    const char *names = swap ? "cba" : "cab";
    const BlasMatrix *left = swap ? &arguments->b : &arguments->a;
    const BlasMatrix *right = swap ? &arguments->a : &arguments->b;
    *call = (Call){.request = {.m = swap ? arguments->n : arguments->m,
                               .n = swap ? arguments->m : arguments->n,
                               .k = arguments->k,
                               .count = arguments->count,
                               .is_double = arguments->is_double,
                               .transpose_a = (swap ? arguments->trans_b : arguments->trans_a) !=
                                              HMEM_NO_TRANS,
                               .transpose_b = (swap ? arguments->trans_a : arguments->trans_b) !=
                                              HMEM_NO_TRANS},
                   .at = {arguments->c.at, left->at, right->at},
                   .alpha = arguments->alpha,
                   .beta = arguments->beta};
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        size_t least = call_columns(call, matrix) ? call_columns(call, matrix) : 1;
        if (call->at[matrix].pitch < least)
            return FAIL(error, ERROR_MISUSE, "ld%c is %zu, and must be at least %zu", names[matrix],
                        call->at[matrix].pitch, least);
    }
    if (!call_simplify(call, error))
        return false;
    const BlasMatrix *matrices[MATRICES] = {&arguments->c, left, right};
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        bool is_used = call->request.count > 0 && (matrix == MATRIX_C || call->request.k > 0);
        buffers[matrix] = is_used ? matrices[matrix]->buffer : NULL;
        if (is_used && !check_buffer(call, matrix, names[matrix], buffers[matrix], context, error))
            return false;
        if (is_used && matrix != MATRIX_C && buffers[matrix] == buffers[MATRIX_C] &&
            call->at[matrix].offset == call->at[MATRIX_C].offset)
            return FAIL(error, ERROR_MISUSE, "c starts where %c does, and would overwrite it",
                        names[matrix]);
    }
    return call->request.count == 0 || check_results_apart(call, error);
}
