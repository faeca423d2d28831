/* Elements of any type, and the functions of them, with the meanings of graph/element.h and graph/functions.h. */
#ifndef ABR_BACKEND_CUDA_KERNELS_NUMBERS_H
#define ABR_BACKEND_CUDA_KERNELS_NUMBERS_H

#include "backend/cuda/kernels/access.h"

ABR_DEVICE int abr_is_real(int type)
{
    return (type & ~ABR_TYPE_BYTES) == ABR_REAL;
}

ABR_DEVICE int abr_fits_float(int type)
{
    return type == ABR_HALF || type == ABR_SINGLE;
}

ABR_DEVICE long long abr_load_integer(abr_cuda_tensor t, long long at)
{
    const abr_address from = abr_element(t, at);
    switch (t.type) {
    case ABR_SIGNED + 8:
        return ABR_AT(long long, from);
    case ABR_SIGNED + 4:
        return ABR_AT(int, from);
    case ABR_SIGNED + 2:
        return ABR_AT(short, from);
    case ABR_SIGNED + 1:
        return ABR_AT(signed char, from);
    case ABR_UNSIGNED + 2:
        return ABR_AT(unsigned short, from);
    case ABR_UNSIGNED + 1:
        return ABR_AT(unsigned char, from);
    default:
        return ABR_AT(unsigned char, from) != 0;
    }
}

ABR_DEVICE double abr_load_real(abr_cuda_tensor t, long long at)
{
    if (abr_fits_float(t.type))
        return abr_load_one(t, at);
    return t.type == ABR_DOUBLE ? ABR_AT(double, abr_element(t, at)) : (double)abr_load_integer(t, at);
}

ABR_DEVICE long long abr_truncate(double x)
{
    const long long most = 0x7fffffffffffffff;
    return x >= (double)most ? most : x >= -(double)most ? (long long)x : -most - 1;
}

ABR_DEVICE void abr_put_integer(abr_cuda_tensor t, int at, long long x)
{
    const abr_address to = abr_element(t, at);
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it forgets that an int was widened
    const unsigned words[4] = { (unsigned)x, (unsigned)(x >> 32), 0, 0 };
    if ((t.type & ABR_TYPE_BYTES) > 1)
        abr_write(to, words, t.type & ABR_TYPE_BYTES);
    else
        ABR_AT(unsigned char, to) = (unsigned char)(t.type == ABR_TRUTH + 1 ? x != 0 : x);
}

ABR_DEVICE void abr_store_real(abr_cuda_tensor t, int at, double x, abr_visit v)
{
    const float narrow = (float)x;
    if (abr_fits_float(t.type))
        abr_store(t, at, &narrow, 1, v);
    else if (t.type == ABR_DOUBLE)
        ABR_AT(double, abr_element(t, at)) = x;
    else
        abr_put_integer(t, at, t.type == ABR_TRUTH + 1 ? x != 0 : abr_truncate(x));
}

ABR_DEVICE void abr_store_integer(abr_cuda_tensor t, int at, long long x, abr_visit v)
{
    if (abr_is_real(t.type))
        abr_store_real(t, at, (double)x, v);
    else
        abr_put_integer(t, at, x);
}

ABR_DEVICE void abr_convert(abr_cuda_tensor to, int to_at, abr_cuda_tensor from, int from_at, abr_visit v)
{
    if (abr_is_real(from.type))
        abr_store_real(to, to_at, abr_load_real(from, from_at), v);
    else
        abr_store_integer(to, to_at, abr_load_integer(from, from_at), v);
}

ABR_DEVICE float abr_clip(float x, float low, float high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

ABR_DEVICE float abr_activate(const abr_cuda_epilogue *e, float x)
{
    const float a = abr_bits_to_float(e->a), b = abr_bits_to_float(e->b);
    switch (e->activation) {
    case ABR_ACT_CLIP:
        return abr_clip(x, a, b);
    case ABR_ACT_LEAKY:
        return x < 0 ? a * x : x;
    case ABR_ACT_SIGMOID:
        return abr_quick_divide(1, 1 + abr_quick_exp(-x));
    case ABR_ACT_SILU:
        return abr_quick_divide(x, 1 + abr_quick_exp(-x));
    case ABR_ACT_HARD_SIGMOID:
        return abr_clip(a * x + b, 0, 1);
    case ABR_ACT_HARD_SWISH:
        return x * abr_clip(a * x + b, 0, 1);
    case ABR_ACT_GELU:
        return x * (0.5f + 0.5f * erff(a * x));
    case ABR_ACT_GELU_TANH:
        return abr_quick_divide(x, 1 + abr_quick_exp(-2 * x * (a + b * x * x)));
    default:
        return x;
    }
}

/* Applies the epilogue to `count` sums. */
ABR_DEVICE void abr_end(const abr_cuda_epilogue *e, float *sums, int count, abr_cuda_tensor residual, int at)
{
    float added[4] = { 0, 0, 0, 0 };
    if (residual.type)
        abr_load(added, count, residual, at);
    ABR_UNROLL
    for (int i = 0; i < 4; i++)
        if (i < count)
            sums[i] = !residual.type      ? abr_activate(e, sums[i])
                      : e->residual_first ? abr_activate(e, sums[i] + added[i])
                                          : abr_activate(e, sums[i]) + added[i];
}

#define ABR_COMPARE(function, a, b)                 \
    ((function) == ABR_FN_EQUAL        ? (a) == (b) \
     : (function) == ABR_FN_LESS       ? (a) < (b)  \
     : (function) == ABR_FN_LESS_EQUAL ? (a) <= (b) \
     : (function) == ABR_FN_GREATER    ? (a) > (b)  \
                                       : (a) >= (b))

/* CUDA's pow can be a little under a whole result, which an integer would then miss by one. */
ABR_DEVICE double abr_power(double a, double b)
{
    if (a != rint(a) || b != rint(b) || b < 0 || b >= 64)
        return pow(a, b);
    double result = 1;
    for (int rest = (int)b; rest; rest /= 2, a *= a)
        result *= rest % 2 ? a : 1;
    return result;
}

/* Once for each precision, since most GPUs are very slow at doubles. `f` is the suffix of math.h's names. */
#define ABR_DEFINE_FUNCTION(name, real, f, power)                                     \
    ABR_DEVICE real name(int function, real a, real b)                                \
    {                                                                                 \
        switch (function) {                                                           \
        case ABR_FN_ADD:                                                              \
        case ABR_FN_MEAN:                                                             \
            return a + b;                                                             \
        case ABR_FN_SUB:                                                              \
            return a - b;                                                             \
        case ABR_FN_MUL:                                                              \
            return a * b;                                                             \
        case ABR_FN_DIV:                                                              \
            return a / b;                                                             \
        case ABR_FN_POW:                                                              \
            return power(a, b);                                                       \
        case ABR_FN_MIN:                                                              \
            return a < b || a != a ? a : b;                                           \
        case ABR_FN_MAX:                                                              \
            return a > b || a != a ? a : b;                                           \
        case ABR_FN_MOD:                                                              \
            a = fmod##f(a, b);                                                        \
            return a == 0 ? copysign##f((real)0, b) : (a < 0) != (b < 0) ? a + b : a; \
        case ABR_FN_FMOD:                                                             \
            return fmod##f(a, b);                                                     \
        case ABR_FN_AND:                                                              \
            return (real)(a != 0 && b != 0);                                          \
        case ABR_FN_OR:                                                               \
            return (real)(a != 0 || b != 0);                                          \
        case ABR_FN_NOT:                                                              \
            return (real)(a == 0);                                                    \
        case ABR_FN_NEG:                                                              \
            return -a;                                                                \
        case ABR_FN_ABS:                                                              \
            return fabs##f(a);                                                        \
        case ABR_FN_FLOOR:                                                            \
            return floor##f(a);                                                       \
        case ABR_FN_CEIL:                                                             \
            return ceil##f(a);                                                        \
        case ABR_FN_ROUND:                                                            \
            return rint##f(a);                                                        \
        case ABR_FN_SQRT:                                                             \
            return sqrt##f(a);                                                        \
        case ABR_FN_RECIPROCAL:                                                       \
            return 1 / a;                                                             \
        case ABR_FN_EXP:                                                              \
            return exp##f(a);                                                         \
        case ABR_FN_LOG:                                                              \
            return log##f(a);                                                         \
        case ABR_FN_TANH:                                                             \
            return tanh##f(a);                                                        \
        case ABR_FN_ERF:                                                              \
            return erf##f(a);                                                         \
        case ABR_FN_SIN:                                                              \
            return sin##f(a);                                                         \
        case ABR_FN_COS:                                                              \
            return cos##f(a);                                                         \
        case ABR_FN_SOFTPLUS:                                                         \
            return fmax##f(a, 0) + log1p##f(exp##f(-fabs##f(a)));                     \
        default:                                                                      \
            return (real)ABR_COMPARE(function, a, b);                                 \
        }                                                                             \
    }

ABR_DEFINE_FUNCTION(abr_apply_single, float, f, powf)
ABR_DEFINE_FUNCTION(abr_apply_double, double, , abr_power)

ABR_DEVICE int abr_divides(int function)
{
    return function == ABR_FN_DIV || function == ABR_FN_MOD || function == ABR_FN_FMOD;
}

/* A division by 0 is for the caller to report. */
ABR_DEVICE long long abr_apply_integer(int function, long long a, long long b)
{
    const unsigned long long u = a;
    if (abr_divides(function) && (b == 0 || b == -1)) /* The least integer over -1 would overflow. */
        return function == ABR_FN_DIV ? (long long)(0 - u) : 0;
    switch (function) {
    case ABR_FN_ADD:
    case ABR_FN_MEAN:
        return (long long)(u + b);
    case ABR_FN_SUB:
        return (long long)(u - b);
    case ABR_FN_MUL:
        return (long long)(u * b);
    case ABR_FN_DIV:
        return a / b;
    case ABR_FN_MOD:
        return a % b && (a % b < 0) != (b < 0) ? a % b + b : a % b;
    case ABR_FN_FMOD:
        return a % b;
    case ABR_FN_MIN:
        return a < b ? a : b;
    case ABR_FN_MAX:
        return a > b ? a : b;
    case ABR_FN_NEG:
    case ABR_FN_ABS:
        return function == ABR_FN_NEG || a < 0 ? (long long)(0 - u) : a;
    default:
        if (function >= ABR_FN_EQUAL && function <= ABR_FN_GREATER_EQUAL)
            return ABR_COMPARE(function, a, b);
        return abr_truncate(abr_apply_double(function, (double)a, (double)b));
    }
}

#endif
