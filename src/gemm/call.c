#include "gemm/call.h"

size_t call_rows(const Call *call, int matrix) {
    const Request *request = &call->request;
    if (matrix == MATRIX_B)
        return request->transpose_b ? request->n : request->k;
    return matrix == MATRIX_A && request->transpose_a ? request->k : request->m;
}

size_t call_columns(const Call *call, int matrix) {
    const Request *request = &call->request;
    if (matrix == MATRIX_A)
        return request->transpose_a ? request->m : request->k;
    return matrix == MATRIX_B && request->transpose_b ? request->k : request->n;
}

size_t call_element_size(const Call *call) {
    return call->request.is_double ? sizeof(double) : sizeof(float);
}

bool call_uses(const Call *call, int matrix) {
    return call->request.count > 0 && (matrix == MATRIX_C || call->request.k > 0);
}

bool call_simplify(Call *call, Error *error) {
    Request *request = &call->request;
    if (!request->is_double) { /* so that what counts as zero is what the kernel sees */
        call->alpha = (float)call->alpha;
        call->beta = (float)call->beta;
    }
    if (call->alpha == 0 || request->k == 0) {
        call->alpha = 0;
        call->at[MATRIX_A] = call->at[MATRIX_B] = (Placement){0};
        request->k = 0;
        request->transpose_a = request->transpose_b = false;
    }
    if (request->m == 0 || request->n == 0 || (request->k == 0 && call->beta == 1))
        request->count = 0;
    if (request->count == 0)
        return true;
    if (request->m > MAX_SIDE || request->n > MAX_SIDE || request->k > MAX_SIDE ||
        request->count > MAX_SIDE)
        return FAIL(error, ERROR_MISUSE, "m, n, k and the number of products may be at most 2^30");
    size_t distances = 0;
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        Placement *at = &call->at[matrix];
        at->pitch = call_rows(call, matrix) > 1 ? at->pitch : 0;
        at->stride = request->count > 1 ? at->stride : 0;
        if (at->pitch > CL_UINT_MAX)
            return FAIL(error, ERROR_MISUSE, "a leading dimension must be under 2^32");
        distances |= at->offset | at->pitch | at->stride | call_columns(call, matrix);
    }
    request->aligned = distances % 4 == 0;
    return true;
}
