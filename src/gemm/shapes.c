#include "gemm/shapes.h"

/* The length of an array's last axis (0), the one before it (1), or its batch (2). */
static size_t side(const Array *array, size_t from_end) {
    return from_end < array->rank ? array->shape[array->rank - 1 - from_end] : 1;
}

static bool holds_matrices(const Array *array) {
    return (array->rank == 2 || array->rank == 3) && array->type->kind == TYPE_SCALAR &&
           array->type->size == scalars[array->type->scalar].size;
}

bool shapes_to_call(const Array *const arrays[MATRICES], Call *call, Error *error) {
    const Array *c = arrays[MATRIX_C], *a = arrays[MATRIX_A], *b = arrays[MATRIX_B];
    Request *request = &call->request;
    if (!holds_matrices(a) || !holds_matrices(b) || !holds_matrices(c))
        return FAIL(error, ERROR_MISUSE,
                    "a product needs two-dimensional arrays of reals: a matrix has two sides, and "
                    "a batch of them three");
    request->count = side(c, 2);
    request->m = side(a, !request->transpose_a);
    request->k = side(a, request->transpose_a);
    request->n = side(b, request->transpose_b);
    size_t terms = side(b, !request->transpose_b);
    if (terms != request->k || side(c, 1) != request->m || side(c, 0) != request->n)
        return FAIL(error, ERROR_MISUSE, "%zux%zu times %zux%zu does not give %zux%zu", request->m,
                    request->k, terms, request->n, side(c, 1), side(c, 0));
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        const Array *array = arrays[matrix];
        if (array->rank == 3 && side(array, 2) != request->count)
            return FAIL(error, ERROR_MISUSE, "batches of %zu and %zu do not give one of %zu",
                        side(a, 2), side(b, 2), request->count);
        call->at[matrix] =
            (Placement){.pitch = side(array, 0),
                        .stride = array->rank == 3 ? side(array, 0) * side(array, 1) : 0};
    }
    return true;
}
