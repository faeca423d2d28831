/* int8 depthwise convolution and pooling. */
#include "kernels/vec_bytes.h"

enum { SPAN = 2 * ABR_LANES }; /* The channels that go together. */

/* Adds two taps of SPAN channels, times their weights, which alternate. */
ABR_BYTE_FUNCTION void add_pair(abr_ivec sums[2], const uint8_t *a, const uint8_t *b, const int16_t *weights)
{
#if defined(ABR_ISA_AVX2)
    const __m128i u = _mm_loadu_si128((const void *)a), v = _mm_loadu_si128((const void *)b);
    const __m128i pairs[] = { _mm_unpacklo_epi8(u, v), _mm_unpackhi_epi8(u, v) };
    ABR_UNROLL
    for (int i = 0; i < 2; i++)
        sums[i] +=
            (abr_ivec)_mm256_madd_epi16(_mm256_cvtepu8_epi16(pairs[i]), (__m256i)abr_ivec_load(weights + i * SPAN));
#elif defined(ABR_ISA_AVX512)
    ABR_UNROLL
    for (int i = 0; i < 2; i++) {
        const __m512i u = _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)a + i));
        const __m512i v = _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)b + i));
        sums[i] +=
            (abr_ivec)_mm512_madd_epi16(u | _mm512_slli_epi32(v, 16), (__m512i)abr_ivec_load(weights + i * SPAN));
    }
#elif defined(ABR_ISA_NEON)
    const int16x8x2_t w = vld2q_s16(weights);
    const int16x8_t u = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(a))), v = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(b)));
    sums[0] =
        vmlal_s16(vmlal_s16(sums[0], vget_low_s16(u), vget_low_s16(w.val[0])), vget_low_s16(v), vget_low_s16(w.val[1]));
    sums[1] = vmlal_high_s16(vmlal_high_s16(sums[1], u, w.val[0]), v, w.val[1]);
#else
    for (int c = 0; c < SPAN; c++)
        sums[c / ABR_LANES][c % ABR_LANES] += a[c] * weights[2 * c] + b[c] * weights[2 * c + 1];
#endif
}

ABR_INLINE void weigh(abr_qwindow w, size_t count)
{
    for (size_t p = 0; p < w.pixels; p++) {
        const uint8_t *const *taps = w.taps + p * count;
        /* The last span may go over channels that are done. */
        for (size_t end = SPAN; end < w.channels + SPAN; end += SPAN) {
            const size_t c = (end < w.channels ? end : w.channels) - SPAN;
            abr_ivec sums[] = { abr_ivec_load(w.offsets + c), abr_ivec_load(w.offsets + c + ABR_LANES) };
            _Pragma("GCC unroll 5") for (size_t t = 0; t < count; t += 2)
                add_pair(sums, taps[t] + c, taps[t + 1] + c, w.weights + t * w.weight_stride + 2 * c);
            memcpy(w.sums + p * w.stride + c, &sums[0], sizeof sums[0]);
            memcpy(w.sums + p * w.stride + c + ABR_LANES, &sums[1], sizeof sums[1]);
        }
    }
}

static void depthwise(const abr_qwindow *w)
{
    enum { THREE_BY_THREE = 10 };
    if (w->channels < SPAN)
        abr_kernels_c.qdepthwise(w);
    else if (w->count == THREE_BY_THREE)
        weigh(*w, THREE_BY_THREE);
    else
        weigh(*w, w->count);
}

static void max_pool(const abr_qwindow *w)
{
    for (size_t p = 0; p < w->pixels; p++)
        ABR_FOR_BYTES(w->channels, {
            abr_bytes best = { 0 };
            for (size_t t = 0; t < w->count; t++)
                best = abr_bytes_max(best, abr_bytes_load(w->taps[p * w->count + t] + at, n));
            abr_bytes_store(w->y[p] + at, n, best);
        });
}

void ABR_ISA(abr_install_qwindow)(abr_kernels *k)
{
    k->qdepthwise = depthwise;
    k->qmax_pool = max_pool;
}
