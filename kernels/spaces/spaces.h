/* What the kernels under test and their references must agree on. */
#pragma once

/* PoCL leaves unrolling to a later pass, and would warn of every request. */
#pragma clang diagnostic ignored "-Wpass-failed"

/* Lanes that a GPU serves together, and banks of local memory. */
#define LANES 32

/* Rounds of work for each work-item, in the kernels that time arithmetic or on-chip memory. */
#define ROUNDS 256

/* Words in the table of constant.cl: few enough for any constant cache, and for an argument. */
#define TABLE_WORDS 128

/* Words in a row of the matrix that is transposed. */
#define MATRIX_WIDTH 1024

/* The blur is a square of 2 * RADIUS + 1 pixels. */
#define RADIUS 2

/* One cheap step that a compiler cannot fold into the next. */
uint churn(uint x) {
    return (x ^ (x >> 15)) * 0x2c1b3c6dU + 1;
}

/* What bandwidth.cl writes in word i: different everywhere, and one multiplication. */
#define PATTERN(i) ((i)*0x9e3779b1U)

/* Where a pixel comes from, in a turn of about 30 degrees around the centre. The sine and cosine
 * are multiples of 1/256, so every kernel gets exactly the same point. */
float2 turned(int x, int y, int side) {
    int dx = x - side / 2, dy = y - side / 2;
    return (float2)(222 * dx - 127 * dy, 127 * dx + 222 * dy) * 0x1p-8f + (float)(side / 2);
}
