/* What the kernels for quantized tensors take. Those are unsigned bytes, and their weights are signed. */
#ifndef ABR_KERNELS_QUANTIZED_H
#define ABR_KERNELS_QUANTIZED_H

#include <stddef.h>
#include <stdint.h>

#define ABR_QUAD 4 /* Products are summed this many at a time. */

/* Quantization parameters: a byte stands for (byte - zero) * scale. */
typedef struct {
    float scale;
    int32_t zero;
} abr_quant_params;

/* A number of steps becomes a byte: rounded to even, plus `zero`, kept from `low` to `high`, and then replaced by its
 * entry in `table`, if there is one. What is not a number becomes `low`. */
typedef struct {
    int32_t zero, low, high;
    const uint8_t *table;
} abr_rounding;

/* Element by element, over rows of adjacent elements. Strides count elements. */
typedef struct {
    void *y;
    const void *a, *b;
    ptrdiff_t y_stride, a_stride, b_stride;
    size_t rows, columns;
    abr_quant_params in[2];
    float scale; /* Of y. */
    abr_rounding rounding;
} abr_qelementwise;

/* A quad of weights for each of a vector's channels, to be added to those at the same place. */
typedef struct {
    const int32_t *starts; /* Vector v has those from starts[v] to starts[v + 1]. NULL for none. */
    const int32_t *quads;
    const int8_t *weights;
} abr_spills;

/* sums[r * channels + c] = offsets[c] + the sum over k < 4 * quads of (rows[r][k] - the table's `qgemm_shift`) *
 * W[k][c], exactly, modulo 2^32. W is packed in panels of `panel` channels, the last as narrow as it can be; a panel is
 * [quads][its width][4]. Where the table's `pairs_saturate`, weights 0 and 1 of a quad, and 2 and 3, must not sum to
 * more than 128 or less than -128: one of such a pair goes in `spills`. */
typedef struct {
    const uint8_t *const *rows;
    size_t count, quads;
    const int8_t *weights;
    abr_spills spills;
    const int32_t *offsets;
    size_t channels, panel, lanes; /* As in abr_gemm; `lanes` is the table's. */
    int32_t shift;                 /* The table's `qgemm_shift`. */
    int32_t *sums;
} abr_qgemm;

/* Pixel p's tap t is the `channels` bytes from taps[p * count + t]. */
typedef struct {
    const uint8_t *const *taps;
    size_t pixels, count, channels;
    /* Depthwise: sums[p * stride + c] = offsets[c] + the sum of tap t times weights[(t / 2 * weight_stride + c) * 2 + t
     * % 2]. `count` is even. */
    const int16_t *weights;
    const int32_t *offsets;
    int32_t *sums;
    size_t stride, weight_stride;
    uint8_t *const *y; /* Pooling: y[p][c] is the largest tap. */
} abr_qwindow;

/* Sums into numbers: sums[r * stride + c] * scales[c] + biases[c]. All are readable in whole vectors. */
typedef struct {
    int32_t *sums;
    size_t stride, rows, columns;
    const float *scales, *biases;
    /* For bytes, which go to y[r][first + c]. */
    uint8_t *const *y;
    size_t first;
    abr_rounding rounding;
} abr_rescaling;

#endif
