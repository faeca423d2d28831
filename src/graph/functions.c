#include "graph/functions.h"

#include "base/numbers.h"
#include "graph/element.h"

#include <math.h>

/* `order` is negative, zero or positive as a is below, equal to or above b. */
static bool compare(abr_function function, int order)
{
    return function == ABR_FN_EQUAL        ? order == 0
           : function == ABR_FN_LESS       ? order < 0
           : function == ABR_FN_LESS_EQUAL ? order <= 0
           : function == ABR_FN_GREATER    ? order > 0
                                           : order >= 0;
}

static bool is_comparison(abr_function function)
{
    return function >= ABR_FN_EQUAL && function <= ABR_FN_GREATER_EQUAL;
}

static double softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

double abr_function_real(abr_function function, double a, double b)
{
    static double (*const of_one[])(double) = {
        [ABR_FN_ABS] = fabs,  [ABR_FN_FLOOR] = floor, [ABR_FN_CEIL] = ceil, [ABR_FN_ROUND] = rint,
        [ABR_FN_SQRT] = sqrt, [ABR_FN_EXP] = exp,     [ABR_FN_LOG] = log,   [ABR_FN_TANH] = tanh,
        [ABR_FN_ERF] = erf,   [ABR_FN_SIN] = sin,     [ABR_FN_COS] = cos,   [ABR_FN_SOFTPLUS] = softplus,
    };
    switch (function) {
    case ABR_FN_ADD:
    case ABR_FN_MEAN:
        return a + b;
    case ABR_FN_SUB:
        return a - b;
    case ABR_FN_MUL:
        return a * b;
    case ABR_FN_DIV:
        return a / b;
    case ABR_FN_POW:
        return pow(a, b);
    case ABR_FN_MIN:
        return a < b || isnan(a) ? a : b;
    case ABR_FN_MAX:
        return a > b || isnan(a) ? a : b;
    case ABR_FN_MOD: {
        /* The remainder is exact, where a - floor(a / b) * b rounds, and is NaN for an infinite b. */
        const double rest = fmod(a, b);
        return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case ABR_FN_FMOD:
        return fmod(a, b);
    case ABR_FN_AND:
        return a != 0 && b != 0;
    case ABR_FN_OR:
        return a != 0 || b != 0;
    case ABR_FN_NOT:
        return a == 0;
    case ABR_FN_NEG:
        return -a;
    case ABR_FN_RECIPROCAL:
        return 1 / a;
    default:
        return is_comparison(function) ? !isunordered(a, b) && compare(function, (a > b) - (a < b))
                                       : of_one[function](a);
    }
}

static int64_t divide(abr_function function, int64_t a, int64_t b)
{
    if (b == -1) /* The least integer would trap. */
        return function == ABR_FN_DIV ? (int64_t)(0 - (uint64_t)a) : 0;
    if (function == ABR_FN_DIV)
        return a / b;
    const int64_t rest = a % b;
    return function == ABR_FN_MOD && rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

bool abr_function_integer(abr_function function, int64_t a, int64_t b, int64_t *result)
{
    switch (function) {
    case ABR_FN_ADD:
    case ABR_FN_MEAN:
        *result = (int64_t)((uint64_t)a + b);
        break;
    case ABR_FN_SUB:
        *result = (int64_t)((uint64_t)a - b);
        break;
    case ABR_FN_MUL:
        *result = (int64_t)((uint64_t)a * b);
        break;
    case ABR_FN_DIV:
    case ABR_FN_MOD:
    case ABR_FN_FMOD:
        if (b == 0)
            return false;
        *result = divide(function, a, b);
        break;
    case ABR_FN_MIN:
        *result = abr_min(a, b);
        break;
    case ABR_FN_MAX:
        *result = abr_max(a, b);
        break;
    case ABR_FN_NEG:
    case ABR_FN_ABS:
        *result = function == ABR_FN_NEG || a < 0 ? (int64_t)(0 - (uint64_t)a) : a;
        break;
    default:
        if (is_comparison(function))
            *result = compare(function, (a > b) - (a < b));
        else
            abr_element_set_real(ABR_INT64, result, 0, abr_function_real(function, (double)a, (double)b));
    }
    return true;
}
