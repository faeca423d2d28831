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

/* Lane by lane, which is no slower than the gather instructions. */
ABR_INLINE abr_vec gather(const float *x, const int32_t *at, size_t n)
{
    abr_vec v = { 0 };
    ABR_UNROLL
    for (size_t i = 0; i < ABR_LANES; i++)
        v[i] = x[at[i < n ? i : 0]];
    return v;
}

static void resample(float *y, const float *x, const int32_t *places, const float *t, ptrdiff_t step, size_t count)
{
    ABR_FOR_VECTORS(count, {
        const abr_vec from = gather(x, places + at, n), to = gather(x + step, places + at, n);
        abr_vec_store_first(y + at, n, abr_vec_fma(to - from, abr_vec_load_first(t + at, n), from));
    });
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
    k->color = color;
}
