/* Windows that keep channels apart: depthwise convolution and pooling. */
#include "kernels/vec.h"

#include <math.h>

typedef enum { DEPTHWISE, MAXIMUM, AVERAGE } combination;

enum { PIXELS = 6 }; /* Enough independent sums to hide the latency of a multiply-add. */

ABR_INLINE void tile(const abr_window *w, combination how, size_t pixel, int pixels, size_t at, size_t n)
{
    const float *x = w->x + (ptrdiff_t)pixel * w->step + at;
    const ptrdiff_t step = w->step;
    abr_vec acc[PIXELS];
    ABR_UNROLL
    for (int p = 0; p < pixels; p++)
        acc[p] = abr_vec_splat(how == MAXIMUM ? -INFINITY : 0);

    for (size_t t = 0; t < w->taps; t++) {
        const float *tap = x + w->offsets[t];
        const abr_vec weight = how == DEPTHWISE ? abr_vec_load(w->weights[t] + at) : (abr_vec){ 0 };
        ABR_UNROLL
        for (int p = 0; p < pixels; p++) {
            const abr_vec v = abr_vec_load_first(tap + p * step, n);
            acc[p] = how == DEPTHWISE ? abr_vec_fma(v, weight, acc[p])
                     : how == MAXIMUM ? abr_vec_max(v, acc[p])
                                      : acc[p] + v;
        }
    }

    const ptrdiff_t stride = w->stride;
    const abr_vec last = how == DEPTHWISE ? abr_vec_load(w->bias + at) : abr_vec_splat(w->scale);
    float *y = w->y + (ptrdiff_t)pixel * stride + at;
    ABR_UNROLL
    for (int p = 0; p < pixels; p++)
        abr_vec_store_first(y + p * stride, n,
                            how == DEPTHWISE ? acc[p] + last
                            : how == AVERAGE ? acc[p] * last
                                             : acc[p]);
}

ABR_INLINE void slide(const abr_window *w, combination how)
{
    size_t pixel = 0;
    for (; pixel + PIXELS <= w->pixels; pixel += PIXELS)
        ABR_FOR_VECTORS(w->channels, tile(w, how, pixel, PIXELS, at, n));
    ABR_WITH_FEW(w->pixels - pixel, ABR_FOR_VECTORS(w->channels, tile(w, how, pixel, few, at, n)))
}

static void depthwise(const abr_window *w)
{
    slide(w, DEPTHWISE);
}

static void max_pool(const abr_window *w)
{
    slide(w, MAXIMUM);
}

static void average_pool(const abr_window *w)
{
    slide(w, AVERAGE);
}

void ABR_ISA(abr_install_window)(abr_kernels *k)
{
    k->depthwise = depthwise;
    k->max_pool = max_pool;
    k->average_pool = average_pool;
}
