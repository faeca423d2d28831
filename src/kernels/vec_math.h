/* The exponential and the activations, on vectors. */
#ifndef ABR_KERNELS_VEC_MATH_H
#define ABR_KERNELS_VEC_MATH_H

#include "kernels/vec.h"

#define ABR_EXP_LIMIT 80.0f

typedef struct {
    abr_vec above, below;
} abr_ratio;

/* exp(sign * x) as above / below, for |x| <= ABR_EXP_LIMIT. With sign * x = (n + f) ln 2 and |f| <= 1/2,
 * 2^f = (f^2 + B f + A) / (f^2 - B f + A) to 5e-7. A sigmoid has to divide anyway, and so gets by with three
 * multiply-adds where a polynomial takes six. */
ABR_INLINE abr_ratio abr_vec_exp_ratio(abr_vec x, float sign)
{
    const abr_vec log2e = abr_vec_splat(sign * 1.44269504f), round = abr_vec_splat(0x1.8p23f);
    const abr_vec shifted = abr_vec_fma(x, log2e, round); /* Holds n in its low bits. */
    const abr_vec f = abr_vec_fma(x, log2e, round - shifted);
    const abr_vec even = abr_vec_fma(f, f, abr_vec_splat(25.0391075f));
    const abr_vec above = abr_vec_fma(f, abr_vec_splat(8.67783913f), even);
    return (abr_ratio){ (abr_vec)((abr_uvec)above + ((abr_uvec)shifted << 23)),
                        abr_vec_fma(f, abr_vec_splat(-8.67783913f), even) };
}

ABR_INLINE abr_vec abr_vec_activate(abr_vec x, abr_activation_kind kind, float a, float b)
{
    switch (kind) {
    case ABR_ACT_CLIP:
        return abr_vec_clamp(x, a, b);
    case ABR_ACT_LEAKY:
        return abr_vec_select(x < 0, x * a, x);
    case ABR_ACT_SIGMOID:
    case ABR_ACT_SILU: {
        x = abr_vec_max(abr_vec_splat(-ABR_EXP_LIMIT), x);
        const abr_ratio e = abr_vec_exp_ratio(abr_vec_min(abr_vec_splat(ABR_EXP_LIMIT), x), -1);
        return (kind == ABR_ACT_SILU ? x * e.below : e.below) / (e.below + e.above);
    }
    case ABR_ACT_HARD_SIGMOID:
    case ABR_ACT_HARD_SWISH: {
        const abr_vec gate = abr_vec_clamp(abr_vec_fma(x, abr_vec_splat(a), abr_vec_splat(b)), 0, 1);
        return kind == ABR_ACT_HARD_SWISH ? x * gate : gate;
    }
    default:
        return x;
    }
}

/* Runs the statements with `kind` a constant equal to `value`. */
#define ABR_ACTIVATION_CASE(constant, ...)         \
    case constant: {                               \
        const abr_activation_kind kind = constant; \
        __VA_ARGS__;                               \
        break;                                     \
    }
#define ABR_WITH_ACTIVATION(value, ...)                        \
    switch (value) {                                           \
        ABR_ACTIVATION_CASE(ABR_ACT_CLIP, __VA_ARGS__)         \
        ABR_ACTIVATION_CASE(ABR_ACT_LEAKY, __VA_ARGS__)        \
        ABR_ACTIVATION_CASE(ABR_ACT_SIGMOID, __VA_ARGS__)      \
        ABR_ACTIVATION_CASE(ABR_ACT_SILU, __VA_ARGS__)         \
        ABR_ACTIVATION_CASE(ABR_ACT_HARD_SIGMOID, __VA_ARGS__) \
        ABR_ACTIVATION_CASE(ABR_ACT_HARD_SWISH, __VA_ARGS__)   \
    default:                                                   \
        ABR_ACTIVATION_CASE(ABR_ACT_NONE, __VA_ARGS__)         \
    }

#endif
