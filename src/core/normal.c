#include "core/normal.h"

#include "core/scalar.h"

#include <math.h>
#include <string.h>

/* The series below are off by less than a tenth of this in any value. */
#define SERIES_ERROR 0x1p-37

static double radius_of(double fraction) {
    return sqrt(-2 * log(1 - fraction));
}

/* The C library's cos branches on the range of its argument, and is much slower if the CPU cannot
 * predict that. So the turns are visited sector by sector. */
void normal_doubles(const double *fractions, const double *turns, double *values, size_t count) {
    enum { SECTORS = 32 };
    /* Each sector has a chain of its values' numbers, counted from 1 and ended by 0. */
    size_t last[SECTORS] = {0}, earlier[SCALAR_BLOCK] = {0};
    for (size_t i = 0; i < count; i++) {
        int sector = (int)(turns[i] * SECTORS);
        earlier[i] = last[sector];
        last[sector] = i + 1;
        values[i] = radius_of(fractions[i]);
    }
    for (size_t sector = 0; sector < SECTORS; sector++)
        for (size_t number = last[sector]; number > 0; number = earlier[number - 1])
            values[number - 1] *= cos(2 * M_PI * turns[number - 1]);
}

/* For x from 2^-53 to 1. It has no branch, so that a loop over it is vectorised. */
static double log_by_series(double x) {
    const uint64_t root_of_half = 0x3fe6a09e667f3bcdU, two_to_the_52 = 0x4330000000000000U;
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    /* x is m / 2^halvings, where m lies between the square roots of 1/2 and 2. */
    uint64_t halvings = (root_of_half + (1ULL << 52) - 1 - bits) >> 52;
    uint64_t m_bits = bits + (halvings << 52), count_bits = two_to_the_52 | halvings;
    double m = 0, count = 0;
    memcpy(&m, &m_bits, sizeof m);
    memcpy(&count, &count_bits, sizeof count);
    double s = (m - 1) / (m + 1), sum = 0;
    for (int power = 15; power > 0; power -= 2)
        sum = sum * (s * s) + 2.0 / power;
    return s * sum - (count - 0x1p52) * M_LN2;
}

/* cos(2 pi turn), as the sine of an angle within a quarter turn of 0. */
static double cos_by_series(double turn) {
    double angle = 2 * M_PI * (fabs(turn - 0.5) - 0.25), sum = 1;
    for (int power = 17; power > 1; power -= 2)
        sum = 1 - sum * (angle * angle * (1.0 / (power * (power - 1))));
    return angle * sum;
}

void normal_floats(const double *fractions, const double *turns, double *values, size_t count) {
    double squares[SCALAR_BLOCK];
    for (size_t i = 0; i < count; i++)
        squares[i] = -2 * log_by_series(1 - fractions[i]);
    for (size_t i = 0; i < count; i++)
        values[i] = cos_by_series(turns[i]);
    for (size_t i = 0; i < count; i++) {
        double value = values[i] * sqrt(squares[i]);
        /* Rarely, the series' error could decide which way the value rounds. */
        if ((float)(value - SERIES_ERROR) != (float)(value + SERIES_ERROR))
            value = radius_of(fractions[i]) * cos(2 * M_PI * turns[i]);
        values[i] = value;
    }
}
