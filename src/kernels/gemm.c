/* The matrix product behind every dense convolution. */
#include "kernels/vec.h"

/* `rows` by `vectors` sums stay in registers: twelve of AVX2's sixteen, twenty-four of the others' thirty-two. */
ABR_INLINE void tile(const abr_gemm *g, const float *const *table, const float *w, const float *bias, float *sums,
                     int rows, int vectors)
{
    abr_vec acc[ABR_GEMM_ROWS][ABR_PANEL_VECTORS];
    ABR_UNROLL
    for (int v = 0; v < vectors; v++) {
        const abr_vec start = bias ? abr_vec_load(bias + v * ABR_LANES) : (abr_vec){ 0 };
        ABR_UNROLL
        for (int r = 0; r < rows; r++)
            acc[r][v] = start;
    }

    const size_t taps = g->taps, begin = g->offset, end = begin + g->depth;
    for (size_t t = 0; t < taps; t++) {
        const float *x[ABR_GEMM_ROWS];
        ABR_UNROLL
        for (int r = 0; r < rows; r++)
            x[r] = table[r * taps + t];
        for (size_t k = begin; k < end; k++, w += vectors * ABR_LANES) {
            abr_vec weights[ABR_PANEL_VECTORS];
            ABR_UNROLL
            for (int v = 0; v < vectors; v++)
                weights[v] = abr_vec_load(w + v * ABR_LANES);
            ABR_UNROLL
            for (int r = 0; r < rows; r++) {
                const abr_vec value = abr_vec_splat(x[r][k]);
                ABR_UNROLL
                for (int v = 0; v < vectors; v++)
                    acc[r][v] = abr_vec_fma(value, weights[v], acc[r][v]);
            }
        }
    }

    const size_t stride = g->stride;
    ABR_UNROLL
    for (int r = 0; r < rows; r++) {
        ABR_UNROLL
        for (int v = 0; v < vectors; v++)
            abr_vec_store(sums + r * stride + v * ABR_LANES, acc[r][v]);
    }
}

ABR_INLINE void panel(const abr_gemm *g, size_t channel, int vectors)
{
    const float *w = g->weights + channel * g->taps * g->depth, *bias = g->bias ? g->bias + channel : NULL;
    size_t r = 0;
    for (; r + ABR_GEMM_ROWS <= g->count; r += ABR_GEMM_ROWS)
        tile(g, g->rows + r * g->taps, w, bias, g->sums + r * g->stride + channel, ABR_GEMM_ROWS, vectors);
    ABR_UNROLL
    for (int rows = 4; rows; rows /= 2)
        if ((g->count - r) & rows) {
            tile(g, g->rows + r * g->taps, w, bias, g->sums + r * g->stride + channel, rows, vectors);
            r += rows;
        }
}

static void gemm(const abr_gemm *g)
{
    enum { WIDTH = ABR_PANEL_VECTORS * ABR_LANES };
    size_t channel = 0;
    for (; channel + WIDTH <= g->channels; channel += WIDTH)
        panel(g, channel, ABR_PANEL_VECTORS);
    ABR_UNROLL
    for (int vectors = 1; vectors < ABR_PANEL_VECTORS; vectors++)
        if (g->channels - channel == (size_t)vectors * ABR_LANES)
            panel(g, channel, vectors);
}

void ABR_ISA(abr_install_gemm)(abr_kernels *k)
{
    k->gemm = gemm;
}
