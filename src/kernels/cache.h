/* Pixels that are compared with those of an earlier frame. */
#ifndef ABR_KERNELS_CACHE_H
#define ABR_KERNELS_CACHE_H

#include <stdbool.h>
#include <stddef.h>

/* Up to 64 pixels of a row, and their cached copy: pixel i has `channels` floats from x[i * stride], and as many
 * elements from number i * channels of `cached`. Those are in an order of the table's own. They are floats, or if
 * `narrow` the upper 16 bits (bfloat16) of the float times ABR_NARROWING. That rounds to within 0.72 of a step, and
 * keeps what fits, infinities and NaNs. The kernels for bytes have those in both places. */
#define ABR_NARROWING 1.0028f
typedef struct {
    void *x;
    ptrdiff_t stride;
    void *cached;
    size_t channels;
    bool narrow;
} abr_pixels;

#endif
