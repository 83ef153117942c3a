/* An element of C lies some products, rows and columns after C's first element. An element of the
 * input lies some products, rows and columns before the input's last. So the two share an element
 * exactly if such steps can add up to the distance from C's first to the input's last. */
#include "gemm/overlap.h"

enum { MAX_STEPS = 6 };

/* The lengths of the steps, the longest first, and how often each may be taken. */
typedef struct {
    size_t count;
    size_t length[MAX_STEPS], most[MAX_STEPS];
} Steps;

/* Merging equal lengths leaves next to nothing to search for two blocks of one matrix. */
static void allow(Steps *steps, size_t length, size_t most) {
    if (length == 0 || most == 0)
        return;
    size_t place = 0;
    while (place < steps->count && steps->length[place] > length)
        place++;
    if (place < steps->count && steps->length[place] == length) {
        steps->most[place] += most;
        return;
    }
    for (size_t i = steps->count++; i > place; i--) {
        steps->length[i] = steps->length[i - 1];
        steps->most[i] = steps->most[i - 1];
    }
    steps->length[place] = length;
    steps->most[place] = most;
}

static void allow_matrix(Steps *steps, const Call *call, int matrix) {
    allow(steps, call->at[matrix].stride, call->request.count - 1);
    allow(steps, call->at[matrix].pitch, call_rows(call, matrix) - 1);
    allow(steps, 1, call_columns(call, matrix) - 1);
}

/* How far the steps from `first` on can go together. */
static size_t reach(const Steps *steps, size_t first) {
    size_t total = 0;
    for (size_t i = first; i < steps->count; i++)
        total += steps->length[i] * steps->most[i];
    return total;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes at most MAX_STEPS deep */
static bool adds_up_to(const Steps *steps, size_t first, size_t distance) {
    if (first == steps->count)
        return distance == 0;
    size_t length = steps->length[first], rest = reach(steps, first + 1);
    size_t fewest = distance > rest ? (distance - rest + length - 1) / length : 0;
    for (size_t taken = fewest; taken <= steps->most[first] && taken * length <= distance; taken++)
        if (adds_up_to(steps, first + 1, distance - taken * length))
            return true;
    return false;
}

bool overlaps_result(const Call *call, size_t c_start, int input, size_t input_start) {
    Steps steps = {0};
    allow_matrix(&steps, call, input);
    size_t input_last = input_start + call->at[input].offset + reach(&steps, 0);
    size_t c_first = c_start + call->at[MATRIX_C].offset;
    allow_matrix(&steps, call, MATRIX_C);
    return input_last >= c_first && adds_up_to(&steps, 0, input_last - c_first);
}
