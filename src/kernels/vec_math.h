/* The exponential and the activations, on vectors. */
#ifndef ABR_KERNELS_VEC_MATH_H
#define ABR_KERNELS_VEC_MATH_H

#include "kernels/vec.h"

#define ABR_EXP_LIMIT 80.0f

typedef struct {
    abr_vec above, below;
} abr_ratio;

/* exp(sign * x) as above / below, for |x| <= ABR_EXP_LIMIT. With sign * x = (n + f) ln 2 and |f| <= 1/2, 2^f is
 * P(f) / P(-f) to 1e-8, where P is the cubic of Pade's approximant. A sigmoid has to divide anyway, and so gets by with
 * four multiplications where a polynomial takes six. A quadratic is off by 4e-7, which YOLOX amplifies past 1e-4. */
ABR_INLINE abr_ratio abr_vec_exp_ratio(abr_vec x, float sign)
{
    const abr_vec log2e = abr_vec_splat(sign * 1.44269504f), round = abr_vec_splat(0x1.8p23f);
    const abr_vec shifted = abr_vec_fma(x, log2e, round); /* Holds n in its low bits. */
    const abr_vec f = abr_vec_fma(x, log2e, round - shifted), square = f * f;
    const abr_vec even = abr_vec_fma(square, abr_vec_splat(17.3123405f), abr_vec_splat(360.333685f));
    const abr_vec odd = square + 124.882139f;
    return (abr_ratio){ (abr_vec)((abr_uvec)abr_vec_fma(f, odd, even) + ((abr_uvec)shifted << 23)),
                        abr_vec_fma(-f, odd, even) };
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
