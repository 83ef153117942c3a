/* Three tasks on a square picture, each from a buffer and from an image. Past its edge, a picture
 * repeats its last pixel: the sampler sees to that for an image, and `clamp` for a buffer.
 *
 *     blur          the mean of the 5 x 5 pixels around each one
 *     rotate        the nearest pixel to a turned point: a row of reads crosses many rows
 *     interpolate   the same turn, weighing the four pixels around the point
 */
#include "spaces.h"

#define FROM_BUFFER(x, y) in[clamp(y, 0, side - 1) * side + clamp(x, 0, side - 1)]
#define FROM_IMAGE(x, y) read_imagef(in, sampler, (int2)(x, y)).s0

#define BLUR(PIXEL)                                                                                \
    int x = get_global_id(0), y = get_global_id(1);                                                \
    float sum = 0;                                                                                 \
    for (int dy = -RADIUS; dy <= RADIUS; dy++)                                                     \
        for (int dx = -RADIUS; dx <= RADIUS; dx++)                                                 \
            sum += PIXEL(x + dx, y + dy);                                                          \
    *own_pixel(out, side) = sum * (1.0f / ((2 * RADIUS + 1) * (2 * RADIUS + 1)))

#define ROTATE(PIXEL)                                                                              \
    int2 at = convert_int2_rtn(own_point(side));                                                   \
    *own_pixel(out, side) = PIXEL(at.x, at.y)

#define INTERPOLATE(PIXEL)                                                                         \
    float2 point = own_point(side), part = point - floor(point);                                   \
    int2 at = convert_int2(floor(point));                                                          \
    float above = mix(PIXEL(at.x, at.y), PIXEL(at.x + 1, at.y), part.x);                           \
    float below = mix(PIXEL(at.x, at.y + 1), PIXEL(at.x + 1, at.y + 1), part.x);                   \
    *own_pixel(out, side) = mix(above, below, part.y)

global float *own_pixel(global float *out, int side) {
    return out + get_global_id(1) * side + get_global_id(0);
}

float2 own_point(int side) {
    return turned(get_global_id(0), get_global_id(1), side);
}

kernel void blur_buffer(global float *out, int side, global const float *restrict in) {
    BLUR(FROM_BUFFER);
}

kernel void rotate_buffer(global float *out, int side, global const float *restrict in) {
    ROTATE(FROM_BUFFER);
}

kernel void interpolate_buffer(global float *out, int side, global const float *restrict in) {
    INTERPOLATE(FROM_BUFFER);
}

#ifdef __IMAGE_SUPPORT__
kernel void blur_image(global float *out, int side, read_only image2d_t in, sampler_t sampler) {
    BLUR(FROM_IMAGE);
}

kernel void rotate_image(global float *out, int side, read_only image2d_t in, sampler_t sampler) {
    ROTATE(FROM_IMAGE);
}

kernel void interpolate_image(global float *out, int side, read_only image2d_t in,
                              sampler_t sampler) {
    INTERPOLATE(FROM_IMAGE);
}

/* One read through a linear sampler, for which a pixel's centre lies at + 0.5. */
kernel void interpolate_image_linear(global float *out, int side, read_only image2d_t in,
                                     sampler_t sampler) {
    *own_pixel(out, side) = read_imagef(in, sampler, own_point(side) + 0.5f).s0;
}
#endif
