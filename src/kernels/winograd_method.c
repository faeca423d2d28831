/* The matrices, from their definition by Lagrange interpolation. */
#include "kernels/winograd.h"

/* Coefficients, lowest first, of the product of (x - root) over all the roots but `skipped`. */
static void multiply_out(const double *roots, int count, int skipped, double *product)
{
    product[0] = 1;
    for (int i = 0, degree = 0; i < count; i++) {
        if (i == skipped)
            continue;
        product[++degree] = 0;
        for (int k = degree; k >= 0; k--)
            product[k] = (k ? product[k - 1] : 0) - roots[i] * product[k];
    }
}

static double power(double x, int exponent)
{
    return exponent ? x * power(x, exponent - 1) : 1;
}

abr_winograd abr_winograd_method(int stride)
{
    static const double all_roots[2][5] = { { 0, ABR_WINOGRAD_A, -ABR_WINOGRAD_A, ABR_WINOGRAD_B, -ABR_WINOGRAD_B },
                                            { 0, 1, -1, ABR_WINOGRAD_C } };
    const double *roots = all_roots[stride - 1];
    const int taps = stride == 1 ? 3 : 2, finite = taps + 2;
    abr_winograd m = { .points = 3 * stride + 3 };
    for (int p = 0; p <= finite; p++) { /* The last is infinity. */
        double product[6] = { 0 }, at_root = 0;
        multiply_out(roots, finite, p, product);
        for (int k = 0; k <= finite; k++) {
            m.inputs[p][k * stride] = product[k];
            at_root += p < finite ? product[k] * power(roots[p], k) : 0;
        }
        for (int k = 0; k < taps; k++)
            m.weights[p][k * stride] = p < finite ? power(roots[p], k) / at_root : k == taps - 1;
        for (int i = 0; i < ABR_WINOGRAD_BLOCK; i++)
            m.outputs[i][p] = p < finite ? power(roots[p], i) : i == ABR_WINOGRAD_BLOCK - 1;
        m.weight_of[p] = p;
    }
    for (int i = 0, p = finite + 1; p < m.points; i++, p++) {
        m.inputs[p][2 * i + 1] = m.outputs[i][p] = m.weights[finite + 1][1] = 1;
        m.weight_of[p] = finite + 1;
    }
    return m;
}
