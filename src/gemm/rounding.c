/* A partial sum is a multiple of its own last place, so adding a term to it rounds the term to that
 * grid, whatever else the sum holds. The terms alone therefore say how far the errors lean on each
 * grid, and the largest partial sum says which grids can occur. */
#include "gemm/rounding.h"

#include <math.h>

/* A kernel may keep several sums, and give the terms to each in turn. */
enum { LANES = 64 };

double usual_rounding(size_t count, double magnitude, double peak, double epsilon) {
    return 4 * epsilon * magnitude + 2 * sqrt((double)count) * epsilon * peak;
}

/* The largest that any lanes' running sums can be together. With a `grid`, what is summed is the
 * error of rounding each term to it. */
static double reach(const double *terms, size_t count, double grid) {
    double sums[LANES] = {0}, peaks[LANES] = {0}, total = 0;
    for (size_t i = 0; i < count; i++) {
        double *sum = &sums[i % LANES], *peak = &peaks[i % LANES];
        *sum += grid > 0 ? terms[i] - grid * rint(terms[i] / grid) : terms[i];
        *peak = fabs(*sum) > *peak ? fabs(*sum) : *peak;
    }
    for (size_t lane = 0; lane < LANES; lane++)
        total += peaks[lane];
    return total;
}

bool rounding_explains(double error, const double *terms, size_t count, double magnitude,
                       double epsilon) {
    double peak = reach(terms, count, 0);
    double unexplained = error - usual_rounding(count, magnitude, peak, epsilon);
    /* A sum that starts in the middle can reach twice the peak. */
    double grid = ldexp(2 * epsilon, ilogb(peak));
    /* Rounding to this grid and to all finer ones moves each term by less than `grid` in total. */
    while (unexplained > 0 && unexplained <= (double)count * grid) {
        unexplained -= reach(terms, count, grid);
        grid /= 2;
    }
    return unexplained <= 0;
}
