/* One vector of floats, for the instruction set being compiled. Arithmetic is the compiler's own; only what it cannot
 * express well has a body per set. */
#ifndef ABR_KERNELS_VEC_H
#define ABR_KERNELS_VEC_H

#include "kernels/kernels.h"

#include <string.h>

#if defined(ABR_ISA_AVX2)
#include <immintrin.h>
#define ABR_ISA(name) name##_avx2
#define ABR_ISA_NAME "avx2"
#define ABR_LANES 8
#define ABR_PANEL_VECTORS 2
#elif defined(ABR_ISA_AVX512)
#include <immintrin.h>
#define ABR_ISA(name) name##_avx512
#define ABR_ISA_NAME "avx512"
#define ABR_LANES 16
#define ABR_PANEL_VECTORS 4
#elif defined(ABR_ISA_NEON)
#include <arm_neon.h>
#define ABR_ISA(name) name##_neon
#define ABR_ISA_NAME "neon"
#define ABR_LANES 4
#define ABR_PANEL_VECTORS 4
#else
/* AVX-512's shape on any CPU, so that its tiles and tails are tested everywhere. */
#define ABR_ISA(name) name##_portable16
#define ABR_ISA_NAME "portable16"
#define ABR_LANES 16
#define ABR_PANEL_VECTORS 4
#endif

/* A loop body is written once, and specialised by inlining it with constant arguments. */
#define ABR_INLINE static inline __attribute__((always_inline))
#define ABR_UNROLL _Pragma("GCC unroll 24")

typedef float abr_vec __attribute__((vector_size(4 * ABR_LANES)));
typedef int32_t abr_ivec __attribute__((vector_size(4 * ABR_LANES)));
typedef uint32_t abr_uvec __attribute__((vector_size(4 * ABR_LANES)));
typedef float abr_quad __attribute__((vector_size(16)));

/* Four of the eight floats in two quads. */
#if defined(__clang__)
#define ABR_SHUFFLE __builtin_shufflevector
#else
#define ABR_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (int32_t __attribute__((vector_size(16)))){ __VA_ARGS__ })
#endif

ABR_INLINE abr_vec abr_vec_splat(float x)
{
    return x - (abr_vec){ 0 };
}

ABR_INLINE abr_vec abr_vec_load(const float *p)
{
    abr_vec v;
    memcpy(&v, p, sizeof v);
    return v;
}

ABR_INLINE void abr_vec_store(float *p, abr_vec v)
{
    memcpy(p, &v, sizeof v);
}

/* `mask` is the result of a comparison. */
ABR_INLINE abr_vec abr_vec_select(abr_ivec mask, abr_vec yes, abr_vec no)
{
    return (abr_vec)((mask & (abr_ivec)yes) | (~mask & (abr_ivec)no));
}

/* a * b + c */
ABR_INLINE abr_vec abr_vec_fma(abr_vec a, abr_vec b, abr_vec c)
{
#if defined(ABR_ISA_AVX2)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(ABR_ISA_AVX512)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(ABR_ISA_NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

/* Both give b where either is not a number. */
ABR_INLINE abr_vec abr_vec_max(abr_vec a, abr_vec b)
{
#if defined(ABR_ISA_AVX2)
    return _mm256_max_ps(a, b);
#elif defined(ABR_ISA_AVX512)
    return _mm512_max_ps(a, b);
#else
    return abr_vec_select(a > b, a, b);
#endif
}

ABR_INLINE abr_vec abr_vec_min(abr_vec a, abr_vec b)
{
#if defined(ABR_ISA_AVX2)
    return _mm256_min_ps(a, b);
#elif defined(ABR_ISA_AVX512)
    return _mm512_min_ps(a, b);
#else
    return abr_vec_select(a < b, a, b);
#endif
}

ABR_INLINE abr_vec abr_vec_clamp(abr_vec x, float low, float high)
{
    return abr_vec_min(abr_vec_splat(high), abr_vec_max(abr_vec_splat(low), x));
}

/* A mask of the first n lanes. */
ABR_INLINE abr_ivec abr_vec_first(size_t n)
{
    static const int32_t ramp[ABR_MAX_LANES] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
    abr_ivec lanes;
    memcpy(&lanes, ramp, sizeof lanes);
    return lanes < (int32_t)n;
}

/* The first n floats, for 0 < n <= ABR_LANES, and then zeros. */
ABR_INLINE abr_vec abr_vec_load_first(const float *p, size_t n)
{
    if (n == ABR_LANES)
        return abr_vec_load(p);
#if defined(ABR_ISA_AVX2)
    return _mm256_maskload_ps(p, (__m256i)abr_vec_first(n));
#elif defined(ABR_ISA_AVX512)
    return _mm512_maskz_loadu_ps((__mmask16)((1u << n) - 1), p);
#else
    abr_vec v = { 0 };
    memcpy(&v, p, n * sizeof *p);
    return v;
#endif
}

ABR_INLINE void abr_vec_store_first(float *p, size_t n, abr_vec v)
{
    if (n == ABR_LANES) {
        abr_vec_store(p, v);
        return;
    }
#if defined(ABR_ISA_AVX512)
    _mm512_mask_storeu_ps(p, (__mmask16)((1u << n) - 1), v);
#else
    /* By halves: AVX2's masked store is microcoded on AMD. */
    float lanes[ABR_LANES];
    abr_vec_store(lanes, v);
    size_t done = 0;
    ABR_UNROLL
    for (size_t piece = ABR_LANES / 2; piece; piece /= 2)
        if (n & piece) {
            memcpy(p + done, lanes + done, piece * sizeof *p);
            done += piece;
        }
#endif
}

/* Runs the statements for each vector of a row of `count` floats, with `at` its place and `n` its width. They are
 * compiled twice, so that whole vectors pay nothing for the last. */
#define ABR_FOR_VECTORS(count, ...)                          \
    do {                                                     \
        size_t at = 0;                                       \
        for (; at + ABR_LANES <= (count); at += ABR_LANES) { \
            const size_t n = ABR_LANES;                      \
            __VA_ARGS__;                                     \
        }                                                    \
        if (at < (count)) {                                  \
            const size_t n = (count) % ABR_LANES;            \
            __VA_ARGS__;                                     \
        }                                                    \
    } while (0)

/* Runs the statements with `few` a constant equal to `value`, if that is from 1 to 5. */
#define ABR_FEW_CASE(constant, ...) \
    case constant: {                \
        const int few = constant;   \
        __VA_ARGS__;                \
        break;                      \
    }
#define ABR_WITH_FEW(value, ...)     \
    switch (value) {                 \
        ABR_FEW_CASE(1, __VA_ARGS__) \
        ABR_FEW_CASE(2, __VA_ARGS__) \
        ABR_FEW_CASE(3, __VA_ARGS__) \
        ABR_FEW_CASE(4, __VA_ARGS__) \
        ABR_FEW_CASE(5, __VA_ARGS__) \
    default:                         \
        break;                       \
    }

ABR_INLINE abr_vec abr_vec_load_bytes(const uint8_t *p)
{
#if defined(ABR_ISA_AVX2)
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)p)));
#elif defined(ABR_ISA_AVX512)
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)p)));
#else
    uint8_t __attribute__((vector_size(ABR_LANES))) bytes;
    memcpy(&bytes, p, sizeof bytes);
    return __builtin_convertvector(__builtin_convertvector(bytes, abr_ivec), abr_vec);
#endif
}

ABR_INLINE abr_quad abr_vec_quad(abr_vec v, int index)
{
    abr_quad quad;
    memcpy(&quad, (const char *)&v + index * sizeof quad, sizeof quad);
    return quad;
}

ABR_INLINE float abr_vec_sum(abr_vec v)
{
    abr_quad sum = abr_vec_quad(v, 0);
    for (int i = 1; i < ABR_LANES / 4; i++)
        sum += abr_vec_quad(v, i);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* For lanes that are all numbers. */
ABR_INLINE float abr_vec_largest(abr_vec v)
{
    ABR_UNROLL
    for (int distance = ABR_LANES / 2; distance; distance /= 2) {
        abr_vec other = v;
        ABR_UNROLL
        for (int i = 0; i < ABR_LANES; i++)
            other[i] = v[i ^ distance];
        v = abr_vec_max(v, other);
    }
    return v[0];
}

void ABR_ISA(abr_install_gemm)(abr_kernels *k);
void ABR_ISA(abr_install_window)(abr_kernels *k);
void ABR_ISA(abr_install_winograd)(abr_kernels *k);
void ABR_ISA(abr_install_elementwise)(abr_kernels *k);
void ABR_ISA(abr_install_rows)(abr_kernels *k);
void ABR_ISA(abr_install_pixels)(abr_kernels *k);
void ABR_ISA(abr_install_cached)(abr_kernels *k);
void ABR_ISA(abr_install_qgemm)(abr_kernels *k);
void ABR_ISA(abr_install_qwindow)(abr_kernels *k);
void ABR_ISA(abr_install_qelementwise)(abr_kernels *k);

#endif
