/* The matrix product behind every dense convolution. */
#include "kernels/vec.h"

/* Products are summed in short chains, which are then added up. Rounding errors grow with a chain's partial sums, and
 * one long chain takes sensitive models such as YOLOX to the limit of exactness. */
enum { CHAIN = 32 };

/* `rows` by `vectors` sums stay in registers: twelve of AVX2's sixteen, twenty-four of the others' thirty-two. */
ABR_INLINE void chain(const float *const x[ABR_GEMM_ROWS], size_t begin, size_t end, const float *w,
                      const float *before, size_t before_stride, float *sums, size_t stride, int rows, int vectors)
{
    abr_vec acc[ABR_GEMM_ROWS][ABR_PANEL_VECTORS];
    ABR_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        acc[i / vectors][i % vectors] = (abr_vec){ 0 };
    size_t k = begin;
    do {
        abr_vec weights[ABR_PANEL_VECTORS];
        ABR_UNROLL
        for (int v = 0; v < vectors; v++, w += ABR_LANES)
            weights[v] = abr_vec_load(w);
        ABR_UNROLL
        for (int r = 0; r < rows; r++) {
            const abr_vec value = abr_vec_splat(x[r][k]);
            ABR_UNROLL
            for (int v = 0; v < vectors; v++)
                acc[r][v] = abr_vec_fma(value, weights[v], acc[r][v]);
        }
    } while (++k < end);
    ABR_UNROLL
    for (int r = 0; r < rows; r++, sums += stride, before += before_stride) {
        ABR_UNROLL
        for (int v = 0; v < vectors; v++)
            abr_vec_store(sums + v * ABR_LANES, acc[r][v] + abr_vec_load(before + v * ABR_LANES));
    }
}

ABR_INLINE void tile(const abr_gemm *g, const float *const *table, const float *w, const float *bias, float *sums,
                     int rows, int vectors)
{
    static const float zeros[ABR_PANEL_VECTORS * ABR_LANES];
    const size_t taps = g->taps, stride = g->stride, first = g->offset, last = first + g->depth;
    const float *before = bias ? bias : zeros;
    size_t before_stride = 0;
    for (size_t t = 0; t < taps; t++) {
        const float *x[ABR_GEMM_ROWS];
        ABR_UNROLL
        for (int r = 0; r < rows; r++)
            x[r] = table[r * taps + t];
        for (size_t begin = first, end; begin < last; begin = end) {
            end = last - begin > CHAIN * 3 / 2 ? begin + CHAIN : last;
            chain(x, begin, end, w, before, before_stride, sums, stride, rows, vectors);
            w += (end - begin) * vectors * ABR_LANES;
            before = sums;
            before_stride = stride;
        }
    }
}

ABR_INLINE void panel(const abr_gemm *g, size_t channel, int vectors)
{
    const float *w = g->weights + channel * g->taps * g->depth, *bias = g->bias ? g->bias + channel : NULL;
    size_t r = 0;
    for (; r + ABR_GEMM_ROWS <= g->count; r += ABR_GEMM_ROWS)
        tile(g, g->rows + r * g->taps, w, bias, g->sums + r * g->stride + channel, ABR_GEMM_ROWS, vectors);
    ABR_WITH_FEW(g->count - r, tile(g, g->rows + r * g->taps, w, bias, g->sums + r * g->stride + channel, few, vectors))
}

static void gemm(const abr_gemm *g)
{
    enum { WIDTH = ABR_PANEL_VECTORS * ABR_LANES };
    size_t channel = 0;
    for (; channel + WIDTH <= g->channels; channel += WIDTH)
        panel(g, channel, ABR_PANEL_VECTORS);
    ABR_WITH_FEW((g->channels - channel) / ABR_LANES, if (few < ABR_PANEL_VECTORS) panel(g, channel, few))
}

void ABR_ISA(abr_install_gemm)(abr_kernels *k)
{
    k->gemm = gemm;
}
