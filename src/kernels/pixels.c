/* From a source's bytes to a model's input, a row at a time. */
#include "kernels/vec.h"

ABR_INLINE abr_vec load_bytes_first(const uint8_t *p, size_t n)
{
    if (n == ABR_LANES)
        return abr_vec_load_bytes(p);
    uint8_t bytes[ABR_LANES] = { 0 };
    memcpy(bytes, p, n);
    return abr_vec_load_bytes(bytes);
}

static void blend_bytes(float *y, const uint8_t *a, const uint8_t *b, float t, size_t count)
{
    ABR_FOR_VECTORS(count, {
        const abr_vec from = load_bytes_first(a + at, n), to = load_bytes_first(b + at, n);
        abr_vec_store_first(y + at, n, abr_vec_fma(to - from, abr_vec_splat(t), from));
    });
}

/* A pair of samples in each lane. */
ABR_INLINE abr_uvec load_pairs(const uint8_t *p, int bytes)
{
    abr_uvec pairs;
    uint16_t __attribute__((vector_size(2 * ABR_LANES))) narrow;
    if (bytes == 2) {
        memcpy(&pairs, p, sizeof pairs);
        return pairs;
    }
    memcpy(&narrow, p, sizeof narrow);
    return __builtin_convertvector(narrow, abr_uvec);
}

ABR_INLINE void blend_pairs(float *const out[2], const uint8_t *a, const uint8_t *b, float t, abr_development d,
                            size_t at, size_t even_count, size_t odd_count)
{
    const abr_uvec above = load_pairs(a, d.bytes), below = load_pairs(b, d.bytes);
    ABR_UNROLL
    for (int odd = 0; odd < 2; odd++) {
        const int shift = d.shift + odd * 8 * d.bytes;
        const abr_vec from = __builtin_convertvector((abr_ivec)(above >> shift & d.mask), abr_vec);
        const abr_vec to = __builtin_convertvector((abr_ivec)(below >> shift & d.mask), abr_vec);
        if (!odd || odd_count)
            abr_vec_store_first(out[odd] + at, odd ? odd_count : even_count,
                                abr_vec_fma(to - from, abr_vec_splat(t), from));
    }
}

static void blend_mosaic(float *even, float *odd, const uint8_t *a, const uint8_t *b, float t,
                         const abr_development *given, size_t n)
{
    const abr_development d = *given;
    float *const out[2] = { even, odd };
    const size_t stride = 2 * ABR_LANES * d.bytes;
    size_t at = 0;
    for (; n >= 2 * ABR_LANES; n -= 2 * ABR_LANES, at += ABR_LANES, a += stride, b += stride)
        blend_pairs(out, a, b, t, d, at, ABR_LANES, ABR_LANES);
    if (n) {
        uint8_t last[2][sizeof(abr_uvec)] = { 0 };
        blend_pairs(out, memcpy(last[0], a, n * d.bytes), memcpy(last[1], b, n * d.bytes), t, d, at, (n + 1) / 2,
                    n / 2);
    }
}

/* The samples at two places, each followed by its neighbour. Adjacent ones take one load, not two. */
ABR_INLINE abr_quad load_two(const float *x, const int32_t *at, ptrdiff_t step)
{
    if (step != 1)
        return (abr_quad){ x[at[0]], x[at[0] + step], x[at[1]], x[at[1] + step] };
    double first, second;
    memcpy(&first, x + at[0], sizeof first);
    memcpy(&second, x + at[1], sizeof second);
    return (abr_quad)(double __attribute__((vector_size(16)))){ first, second };
}

/* Four at a time on every instruction set: the loads are the cost, and gather instructions are no faster. */
ABR_INLINE void resample_by(float *y, const float *x, const int32_t *at, const float *t, ptrdiff_t step, size_t count)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const abr_quad low = load_two(x, at + i, step), high = load_two(x, at + i + 2, step);
        const abr_quad from = ABR_SHUFFLE(low, high, 0, 2, 4, 6), to = ABR_SHUFFLE(low, high, 1, 3, 5, 7);
        abr_quad v;
        memcpy(&v, t + i, sizeof v);
        v = from + (to - from) * v;
        memcpy(y + i, &v, sizeof v);
    }
    abr_kernels_c.resample(y + i, x, at + i, t + i, step, count - i);
}

static void resample(float *y, const float *x, const int32_t *at, const float *t, ptrdiff_t step, size_t count)
{
    if (step == 1)
        resample_by(y, x, at, t, 1, count);
    else
        resample_by(y, x, at, t, step, count);
}

ABR_INLINE abr_vec polynomial(abr_vec x, const float *highest_first, int count)
{
    abr_vec y = abr_vec_splat(highest_first[0]);
    ABR_UNROLL
    for (int i = 1; i < count; i++)
        y = abr_vec_fma(y, x, abr_vec_splat(highest_first[i]));
    return y;
}

/* 255 * x ^ exponent, for normal x up to 1. It is rounded to a whole level next, so short polynomials will do. */
ABR_INLINE abr_vec level_of(abr_vec x, float exponent)
{
    static const float log2_from_1_to_2[] = { -0.080018826f, 0.63557273f, -2.0995707f, 4.0498119f, -2.5056959f };
    static const float levels_within_half_an_octave[] = { 14.047722f, 61.864801f, 176.78549f, 254.98183f };
    const abr_vec octave = __builtin_convertvector(((abr_ivec)x >> 23) - 127, abr_vec);
    const abr_vec mantissa = (abr_vec)(((abr_ivec)x & 0x7fffff) | 0x3f800000);
    const abr_vec power = (octave + polynomial(mantissa, log2_from_1_to_2, 5)) * exponent, shifted = power + 0x1.8p23f;
    const abr_vec level = polynomial(power - (shifted - 0x1.8p23f), levels_within_half_an_octave, 4);
    return (abr_vec)((abr_uvec)level + ((abr_uvec)shifted << 23));
}

static void develop(float *const rows[4], float share, const float *shares, const abr_development *d, size_t count)
{
    const float black = d->black, exponent = d->exponent, *other_green = rows[3];
    for (int c = 0; c < 3; c++) {
        float *row = rows[c];
        const float gain = d->gains[c];
        ABR_FOR_VECTORS(count, {
            abr_vec v = abr_vec_load_first(row + at, n);
            if (c == 1)
                v = abr_vec_fma(abr_vec_load_first(other_green + at, n) - v, abr_vec_load_first(shares + at, n) + share,
                                v);
            v = abr_vec_clamp((v - black) * gain, 1e-20f, 1);
            abr_vec_store_first(row + at, n, exponent == 1 ? v * 255 : level_of(v, exponent));
        });
    }
}

ABR_INLINE void color_vector(float *const rows[3], const abr_coloring *coloring, size_t at, size_t n)
{
    abr_vec in[3];
    ABR_UNROLL
    for (int i = 0; i < 3; i++)
        in[i] = abr_vec_load_first(rows[i] + at, n);
    ABR_UNROLL
    for (int c = 0; c < 3; c++) {
        abr_vec v = abr_vec_splat(coloring->matrix[c][3] + 0.5f);
        ABR_UNROLL
        for (int i = 0; i < 3; i++)
            v = abr_vec_fma(in[i], abr_vec_splat(coloring->matrix[c][i]), v);
        v = __builtin_convertvector(__builtin_convertvector(abr_vec_clamp(v, 0, 255), abr_ivec), abr_vec);
        abr_vec_store_first(rows[c] + at, n, v * coloring->scale[c] + coloring->bias[c]);
    }
}

static void color(float *const rows[3], const abr_coloring *coloring, size_t count)
{
    const abr_coloring local = *coloring; /* Stores cannot change a copy, so it stays in registers. */
    float *const own[3] = { rows[0], rows[1], rows[2] };
    ABR_FOR_VECTORS(count, color_vector(own, &local, at, n));
}

void ABR_ISA(abr_install_pixels)(abr_kernels *k)
{
    k->blend_bytes = blend_bytes;
    k->resample = resample;
    k->blend_mosaic = blend_mosaic;
    k->develop = develop;
    k->color = color;
}
