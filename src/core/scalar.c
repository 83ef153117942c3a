#include "core/scalar.h"

#include <float.h>
#include <math.h>
#include <string.h>

const ScalarInfo scalars[SCALAR_COUNT] = {
    [SCALAR_CHAR] = {"char", 1, .min = INT8_MIN, .max = INT8_MAX},
    [SCALAR_UCHAR] = {"uchar", 1, .max = UINT8_MAX},
    [SCALAR_SHORT] = {"short", 2, .min = INT16_MIN, .max = INT16_MAX},
    [SCALAR_USHORT] = {"ushort", 2, .max = UINT16_MAX},
    [SCALAR_INT] = {"int", 4, .min = INT32_MIN, .max = INT32_MAX},
    [SCALAR_UINT] = {"uint", 4, .max = UINT32_MAX},
    [SCALAR_LONG] = {"long", 8, .min = INT64_MIN, .max = INT64_MAX},
    [SCALAR_ULONG] = {"ulong", 8, .max = UINT64_MAX},
    [SCALAR_HALF] = {"half", 2, .largest = 65504, .epsilon = 0x1p-10, .tiniest = 0x1p-14},
    [SCALAR_FLOAT] = {"float", 4, .largest = FLT_MAX, .epsilon = FLT_EPSILON, .tiniest = FLT_MIN},
    [SCALAR_DOUBLE] = {"double", 8, .largest = DBL_MAX, .epsilon = DBL_EPSILON, .tiniest = DBL_MIN},
};

/* A half is a sign, 5 bits of exponent biased by 15, and 10 bits of fraction. */
enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7c00, HALF_NAN = 0x7e00 };

/* 2^exponent, made from its bits because ldexp is slow. */
static double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power = 0;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static double from_half(uint16_t bits) {
    int exponent = (bits >> 10) & 31, fraction = bits & 1023;
    double size = (1024 + fraction) * power_of_two(exponent - 25);
    if (exponent == 0)
        size = fraction * 0x1p-24;
    else if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return copysign(size, (int16_t)bits);
}

static uint16_t to_half(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    int sign = (int)(bits >> 48) & HALF_SIGN, exponent = (int)((bits >> 52) & 2047) - 1023;
    double size = fabs(value);
    if (isnan(value))
        return HALF_NAN;
    if (size >= 65520)
        return (uint16_t)(sign | HALF_INFINITY);
    if (exponent < -14)
        exponent = -14;
    /* The significand's leading one, or its carry from rounding, adds itself to the exponent. */
    int significand = (int)rint(size * power_of_two(10 - exponent));
    return (uint16_t)(sign | (((exponent + 14) << 10) + significand));
}

#define LOAD(Stored, convert)                                                                      \
    for (size_t i = 0; i < count; i++) {                                                           \
        Stored stored;                                                                             \
        memcpy(&stored, (const char *)data + i * sizeof stored, sizeof stored);                    \
        values[i] = convert(stored);                                                               \
    }                                                                                              \
    return

#define STORE(Stored, convert)                                                                     \
    for (size_t i = 0; i < count; i++) {                                                           \
        Stored stored = convert(values[i]);                                                        \
        memcpy((char *)data + i * sizeof stored, &stored, sizeof stored);                          \
    }                                                                                              \
    return

/* clang-format off */
#define LOAD_INTEGERS(convert)                      \
    case SCALAR_CHAR: LOAD(int8_t, convert);        \
    case SCALAR_UCHAR: LOAD(uint8_t, convert);      \
    case SCALAR_SHORT: LOAD(int16_t, convert);      \
    case SCALAR_USHORT: LOAD(uint16_t, convert);    \
    case SCALAR_INT: LOAD(int32_t, convert);        \
    case SCALAR_UINT: LOAD(uint32_t, convert);      \
    case SCALAR_LONG: LOAD(int64_t, convert)

void scalar_load_reals(Scalar scalar, const void *data, double *values, size_t count) {
    switch (scalar) {
    LOAD_INTEGERS((double));
    case SCALAR_ULONG: LOAD(uint64_t, (double));
    case SCALAR_HALF: LOAD(uint16_t, from_half);
    case SCALAR_FLOAT: LOAD(float, (double));
    default: LOAD(double, (double));
    }
}

void scalar_load_integers(Scalar scalar, const void *data, uint64_t *values, size_t count) {
    switch (scalar) {
    LOAD_INTEGERS((uint64_t));
    default: LOAD(uint64_t, (uint64_t));
    }
}

void scalar_store_reals(Scalar scalar, void *data, const double *values, size_t count) {
    switch (scalar) {
    case SCALAR_HALF: STORE(uint16_t, to_half);
    case SCALAR_FLOAT: STORE(float, (float));
    default: STORE(double, (double));
    }
}

void scalar_store_integers(Scalar scalar, void *data, const uint64_t *values, size_t count) {
    switch (scalars[scalar].size) {
    case 1: STORE(uint8_t, (uint8_t));
    case 2: STORE(uint16_t, (uint16_t));
    case 4: STORE(uint32_t, (uint32_t));
    default: STORE(uint64_t, (uint64_t));
    }
}
/* clang-format on */

bool scalar_holds(Scalar to, Scalar from, uint64_t bits) {
    bool negative = from != SCALAR_ULONG && (int64_t)bits < 0;
    return negative ? (int64_t)bits >= scalars[to].min : bits <= scalars[to].max;
}

bool scalar_from_real(Scalar scalar, double value, uint64_t *bits) {
    if (value != floor(value) || value < -0x1p63 || value >= 0x1p64)
        return false;
    *bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return scalar_holds(scalar, value < 0 ? SCALAR_LONG : SCALAR_ULONG, *bits);
}
