/* qgemm, the int8 matrix product. With ABR_DOT it is compiled for the instruction set's dot product. */
#include "kernels/install.h"
#include "kernels/vec_bytes.h"

#if defined(ABR_ISA_NEON)
enum { SHIFT = 128 }; /* Both operands are signed. */
#else
enum { SHIFT = 0 };
#endif
#if (defined(ABR_ISA_AVX2) || defined(ABR_ISA_AVX512)) && !defined(ABR_DOT)
enum { SATURATES = true };
#else
enum { SATURATES = false };
#endif

/* Adds the products of four bytes and four weights to each lane. */
ABR_BYTE_FUNCTION abr_uvec dot(abr_uvec sum, abr_uvec x, abr_uvec w)
{
#if defined(ABR_ISA_AVX2) && defined(ABR_DOT)
    return (abr_uvec)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)x, (__m256i)w);
#elif defined(ABR_ISA_AVX512) && defined(ABR_DOT)
    return (abr_uvec)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)x, (__m512i)w);
#elif defined(ABR_ISA_AVX2)
    /* Twelve sums leave one register to spare, and a compiler spills them to make room for more. */
    static const abr_uvec ones = { 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001 };
    abr_uvec pairs;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(pairs)
            : "x"(x), "x"(w), "m"(ones));
    return sum;
#elif defined(ABR_ISA_AVX512)
    abr_uvec pairs;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sum), "=&v"(pairs)
            : "v"(x), "v"(w), "v"(_mm512_set1_epi16(1)));
    return sum;
#elif defined(ABR_ISA_NEON) && defined(ABR_DOT)
    return (abr_uvec)vdotq_s32((int32x4_t)sum, (int8x16_t)x, (int8x16_t)w);
#elif defined(ABR_ISA_NEON)
    const int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)x), vget_low_s8((int8x16_t)w));
    return sum + (abr_uvec)vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(vmull_high_s8((int8x16_t)x, (int8x16_t)w)));
#else
    for (int bit = 0; bit < 32; bit += 8)
        sum += (x >> bit & 255) * (abr_uvec)((abr_ivec)(w << (24 - bit)) >> 24);
    return sum;
#endif
}

ABR_INLINE abr_uvec splat_quad(const uint8_t *x)
{
    uint32_t quad;
    memcpy(&quad, x, sizeof quad);
    return ((abr_uvec){ 0 } + quad) ^ (SHIFT * 0x01010101u);
}

ABR_INLINE void tile(const abr_qgemm *g, size_t row, int rows, size_t channel, int vectors)
{
    abr_uvec acc[ABR_GEMM_ROWS][ABR_PANEL_VECTORS];
    const uint8_t *x[ABR_GEMM_ROWS];
    ABR_UNROLL
    for (int i = 0; i < rows * vectors; i++) {
        x[i / vectors] = g->rows[row + i / vectors];
        acc[i / vectors][i % vectors] = (abr_uvec)abr_ivec_load(g->offsets + channel + i % vectors * ABR_LANES);
    }
    const int8_t *w = g->weights + channel * g->quads * ABR_QUAD;
    for (size_t k = 0, end = g->quads * ABR_QUAD; k < end; k += ABR_QUAD, w += vectors * ABR_BYTE_LANES) {
        abr_uvec weights[ABR_PANEL_VECTORS];
        ABR_UNROLL
        for (int v = 0; v < vectors; v++)
            weights[v] = (abr_uvec)abr_ivec_load(w + v * ABR_BYTE_LANES);
        ABR_UNROLL
        for (int r = 0; r < rows; r++) {
            const abr_uvec quad = splat_quad(x[r] + k);
            ABR_UNROLL
            for (int v = 0; v < vectors; v++)
                acc[r][v] = dot(acc[r][v], quad, weights[v]);
        }
    }

    int32_t *sums = g->sums + row * g->channels + channel;
    const size_t stride = g->channels;
    const int32_t *starts = SATURATES && g->spills.starts ? g->spills.starts + channel / ABR_LANES : NULL;
    ABR_UNROLL
    for (int v = 0; v < vectors; v++) {
        for (ptrdiff_t i = starts ? starts[v] : 0, end = starts ? starts[v + 1] : 0; i < end; i++) {
            const abr_uvec weights = (abr_uvec)abr_ivec_load(g->spills.weights + i * ABR_BYTE_LANES);
            const ptrdiff_t k = (ptrdiff_t)g->spills.quads[i] * ABR_QUAD;
            ABR_UNROLL
            for (int r = 0; r < rows; r++)
                acc[r][v] = dot(acc[r][v], splat_quad(x[r] + k), weights);
        }
        ABR_UNROLL
        for (int r = 0; r < rows; r++)
            abr_vec_store((float *)sums + r * stride + v * ABR_LANES, (abr_vec)acc[r][v]);
    }
}

ABR_INLINE void panel(const abr_qgemm *g, size_t channel, int vectors)
{
    size_t row = 0;
    for (; row + ABR_GEMM_ROWS <= g->count; row += ABR_GEMM_ROWS)
        tile(g, row, ABR_GEMM_ROWS, channel, vectors);
    for (; row + 2 <= g->count; row += 2)
        tile(g, row, 2, channel, vectors);
    if (row < g->count)
        tile(g, row, 1, channel, vectors);
}

static void qgemm(const abr_qgemm *given)
{
    enum { WIDTH = ABR_PANEL_VECTORS * ABR_LANES };
    const abr_qgemm g = *given;
    size_t channel = 0;
    for (; channel + WIDTH <= g.channels; channel += WIDTH)
        panel(&g, channel, ABR_PANEL_VECTORS);
    ABR_WITH_FEW((g.channels - channel) / ABR_LANES, if (few < ABR_PANEL_VECTORS) panel(&g, channel, few))
}

#if defined(ABR_DOT)
void ABR_ISA(abr_kernels_add_dot)(abr_kernels *k)
#else
void ABR_ISA(abr_install_qgemm)(abr_kernels *k)
#endif
{
    k->qgemm = qgemm;
    k->qgemm_shift = SHIFT;
    k->pairs_saturate = SATURATES;
}
