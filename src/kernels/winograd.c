/* The matrices of winograd.h, factored by hand. */
#include "kernels/vec.h"

#define A ABR_WINOGRAD_A
#define B ABR_WINOGRAD_B
#define C ABR_WINOGRAD_C

enum { MOST = ABR_WINOGRAD_MAX_POINTS, BLOCK = ABR_WINOGRAD_BLOCK };

/* y + factor * x */
ABR_INLINE abr_vec plus(abr_vec y, float factor, abr_vec x)
{
    return abr_vec_fma(x, abr_vec_splat(factor), y);
}

ABR_INLINE void to_points(int stride, const abr_vec *d, abr_vec *t)
{
    if (stride == 1) {
        const abr_vec even_a = plus(d[4], -B * B, d[2]), odd_a = plus(d[3], -B * B, d[1]);
        const abr_vec even_b = plus(d[4], -A * A, d[2]), odd_b = plus(d[3], -A * A, d[1]);
        t[0] = plus(even_a, -A * A, plus(d[2], -B * B, d[0]));
        t[1] = plus(even_a, A, odd_a);
        t[2] = plus(even_a, -A, odd_a);
        t[3] = plus(even_b, B, odd_b);
        t[4] = plus(even_b, -B, odd_b);
        t[5] = plus(plus(d[5], -B * B, d[3]), -A * A, odd_a);
        return;
    }
    const abr_vec high = plus(d[6], -C, d[4]), low = plus(d[4], -C, d[2]);
    t[3] = d[6] - d[2];
    t[0] = plus(t[3], C, d[0] - d[4]);
    t[1] = high + low;
    t[2] = high - low;
    t[4] = plus(d[8] - d[4], -C, t[3]);
    ABR_UNROLL
    for (int i = 0; i < BLOCK; i++)
        t[5 + i] = d[2 * i + 1];
}

ABR_INLINE void to_outputs(int stride, const abr_vec *m, abr_vec *y)
{
    const abr_vec sum = m[1] + m[2], difference = m[1] - m[2];
    if (stride == 1) {
        const abr_vec sum_b = m[3] + m[4], difference_b = m[3] - m[4];
        y[0] = m[0] + sum + sum_b;
        y[1] = plus(difference * A, B, difference_b);
        y[2] = plus(sum * (A * A), B * B, sum_b);
        y[3] = plus(plus(m[5], A * A * A, difference), B * B * B, difference_b);
        return;
    }
    y[0] = (m[0] + m[3]) + sum + m[5];
    y[1] = plus(difference, C, m[3]) + m[6];
    y[2] = plus(sum, C * C, m[3]) + m[7];
    y[3] = plus(difference, C * C * C, m[3]) + m[4] + m[8];
}

ABR_INLINE void spread(int stride, float *points, size_t step, const float *const *patch, size_t at, size_t n)
{
    const int side = 3 * stride + 3;
    abr_vec halfway[MOST][MOST], line[MOST], done[MOST];
    for (int y = 0; y < side; y++) {
        ABR_UNROLL
        for (int x = 0; x < side; x++)
            line[x] = abr_vec_load_first(patch[y * side + x] + at, n);
        to_points(stride, line, done);
        ABR_UNROLL
        for (int x = 0; x < side; x++)
            halfway[x][y] = done[x];
    }
    for (int x = 0; x < side; x++) {
        to_points(stride, halfway[x], done);
        ABR_UNROLL
        for (int y = 0; y < side; y++)
            abr_vec_store(points + (x * side + y) * step + at, done[y]);
    }
}

static void winograd_input(int stride, float *points, size_t step, const float *const *patch, size_t channels)
{
    if (stride == 1)
        ABR_FOR_VECTORS(channels, spread(1, points, step, patch, at, n));
    else
        ABR_FOR_VECTORS(channels, spread(2, points, step, patch, at, n));
}

ABR_INLINE void gather(int stride, float *block, size_t row_stride, const float *points, const float *bias,
                       size_t channels)
{
    const int side = 3 * stride + 3;
    for (size_t at = 0; at < channels; at += ABR_LANES) {
        abr_vec halfway[BLOCK][MOST], line[MOST], done[BLOCK];
        for (int x = 0; x < side; x++) {
            ABR_UNROLL
            for (int y = 0; y < side; y++)
                line[y] = abr_vec_load(points + (x * side + y) * channels + at);
            to_outputs(stride, line, done);
            ABR_UNROLL
            for (int y = 0; y < BLOCK; y++)
                halfway[y][x] = done[y];
        }
        const abr_vec last = abr_vec_load(bias + at);
        for (int y = 0; y < BLOCK; y++) {
            to_outputs(stride, halfway[y], done);
            ABR_UNROLL
            for (int x = 0; x < BLOCK; x++)
                abr_vec_store(block + y * row_stride + x * channels + at, done[x] + last);
        }
    }
}

static void winograd_output(int stride, float *block, size_t row_stride, const float *points, const float *bias,
                            size_t channels)
{
    if (stride == 1)
        gather(1, block, row_stride, points, bias, channels);
    else
        gather(2, block, row_stride, points, bias, channels);
}

void ABR_ISA(abr_install_winograd)(abr_kernels *k)
{
    k->winograd_input = winograd_input;
    k->winograd_output = winograd_output;
}
