// Turns standard normal matrices into the kinds that applications multiply. Each kernel has an item
// for each line of each matrix of a batch, and `steps` is how far apart its lines and terms are.

#include "real.h"

#define INPUT_PARAMETERS global real *matrices, global const real *points, uint k, ulong2 steps
#define LINE get_global_id(0)
#define TERM(term)                                                                                 \
    matrices[get_global_id(1) * get_global_size(0) * k + LINE * steps.x + (term)*steps.y]
#define EACH_TERM for (size_t term = 0; term < k; term++)

// Attention weights: each line is the softmax of 4x.
kernel void softmax(INPUT_PARAMETERS) {
    real sum = 0;
    EACH_TERM sum += exp(4 * TERM(term));
    EACH_TERM TERM(term) = exp(4 * TERM(term)) / sum;
}

kernel void log_normal(INPUT_PARAMETERS) {
    EACH_TERM TERM(term) = exp(3 * TERM(term));
}

// A Gaussian kernel matrix: exp(−squared distance) of points in three dimensions.
kernel void gaussian(INPUT_PARAMETERS) {
    EACH_TERM {
        const JOIN(REAL, 3) apart = vload3(LINE, points) - vload3(term, points);
        TERM(term) = exp(-dot(apart, apart));
    }
}

kernel void heavy_diagonal(INPUT_PARAMETERS) {
    if (LINE < k)
        TERM(LINE) += 1000000;
}

kernel void triangular(INPUT_PARAMETERS) {
    for (size_t term = LINE + 1; term < k; term++)
        TERM(term) = 0;
}
