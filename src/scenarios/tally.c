#include "scenarios/tally.h"

#include "core/transfer.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    Scalar scalar;
    uint64_t *counts;
    size_t bins;
} Tally;

static bool tally_block(void *context, void *block, size_t first, size_t count, Error *error) {
    const Tally *tally = context;
    uint64_t values[SCALAR_BLOCK];
    for (size_t done = 0; done < count; done += SCALAR_BLOCK) {
        size_t n = count - done < SCALAR_BLOCK ? count - done : SCALAR_BLOCK;
        scalar_load_integers(tally->scalar, (char *)block + done * scalars[tally->scalar].size,
                             values, n);
        for (size_t i = 0; i < n; i++) {
            if (values[i] >= tally->bins)
                return FAIL(error, ERROR_INPUT,
                            "sample %zu is %" PRId64 ", outside the bins 0 to %zu",
                            first + done + i + 1, (int64_t)values[i], tally->bins - 1);
            tally->counts[values[i]]++;
        }
    }
    return true;
}

bool tally_samples(const Array *samples, const Array *counts, Error *error) {
    if (samples->type->kind != TYPE_SCALAR || scalar_is_real(samples->type->scalar) ||
        counts->type->kind != TYPE_SCALAR || counts->type->scalar != SCALAR_ULONG ||
        counts->count == 0)
        return FAIL(error, ERROR_MISUSE, "a tally counts integers in one or more ulong bins");
    Tally tally = {samples->type->scalar, allocate(counts->count, sizeof(uint64_t), error),
                   counts->count};
    bool ok = tally.counts && array_read_blocks(samples, tally_block, &tally, error) &&
              transfer_write(counts->memory, 0, counts->memory->bytes, tally.counts, error);
    free(tally.counts);
    return ok;
}
