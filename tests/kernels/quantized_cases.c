/* A random case for each kernel of bytes. Scales are powers of two, so that both sides round the same numbers. */
#include "check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PICK(low, high) abr_check_pick(c, low, high)

typedef struct {
    void *want, *got;
    size_t bytes;
} outputs;

static outputs make_outputs(abr_check *c, size_t bytes)
{
    void *want = abr_check_bytes(c, bytes);
    return (outputs){ want, memcpy(abr_check_bytes(c, bytes), want, bytes), bytes };
}

static void compare(abr_check *c, outputs y)
{
    for (size_t i = 0; i < y.bytes; i++)
        abr_check_close(c, &(float){ ((uint8_t *)y.got)[i] }, &(float){ ((uint8_t *)y.want)[i] }, 1, 0, 0);
}

/* With the pairs that would saturate made to sit at the limit. */
static int8_t *any_weights(abr_check *c, size_t count)
{
    int8_t *w = abr_check_bytes(c, count);
    for (size_t i = 0; c->isa->pairs_saturate && i < count; i += 2)
        if (abs(w[i] + w[i + 1]) > 128)
            w[i + 1] = (int8_t)((w[i] > 0 ? 128 : -128) - w[i]);
    return w;
}

static void check_gemm(abr_check *c)
{
    enum { MOST_ROWS = 19, MOST_VECTORS = 9, MOST_SPILLS = 2 * MOST_VECTORS };
    const abr_kernels *k = c->isa;
    abr_qgemm g = { .count = PICK(0, MOST_ROWS),
                    .quads = PICK(1, 40),
                    .channels = PICK(0, MOST_VECTORS) * k->lanes,
                    .panel = k->panel,
                    .lanes = k->lanes,
                    .shift = k->qgemm_shift };
    uint8_t *x = abr_check_bytes(c, 50 + g.quads * ABR_QUAD);
    if (!PICK(0, 3))
        memset(x, 255, 50 + g.quads * ABR_QUAD);
    const uint8_t *rows[MOST_ROWS];
    for (size_t i = 0; i < g.count; i++)
        rows[i] = x + (i ? PICK(0, 50) : 50);
    g.rows = rows;
    g.weights = any_weights(c, g.quads * ABR_QUAD * g.channels);
    g.offsets = abr_check_bytes(c, g.channels * sizeof *g.offsets);
    int32_t starts[MOST_VECTORS + 1] = { 0 }, quads[MOST_SPILLS];
    for (int i = 0; i < MOST_VECTORS; i++)
        starts[i + 1] = starts[i] + (int32_t)PICK(0, 2);
    for (int i = 0; i < MOST_SPILLS; i++)
        quads[i] = (int32_t)PICK(0, g.quads - 1);
    if (k->pairs_saturate && PICK(0, 1))
        g.spills = (abr_spills){ starts, quads, any_weights(c, MOST_SPILLS * k->lanes * ABR_QUAD) };
    const outputs y = make_outputs(c, g.count * g.channels * sizeof *g.sums);
    g.sums = y.want;
    abr_kernels_c.qgemm(&g);
    g.sums = y.got;
    k->qgemm(&g);
    compare(c, y);
}

static void check_windows(abr_check *c)
{
    enum { MOST_PIXELS = 5, MOST_TAPS = 12 };
    abr_qwindow w = { .pixels = PICK(0, MOST_PIXELS), .count = 2 * PICK(1, MOST_TAPS / 2), .channels = PICK(1, 140) };
    w.weight_stride = w.stride = w.channels + PICK(0, 3);
    const uint8_t *x = abr_check_bytes(c, 50 + w.channels), *taps[MOST_PIXELS * MOST_TAPS];
    for (size_t i = 0; i < w.pixels * w.count; i++)
        taps[i] = x + (i ? PICK(0, 50) : 50);
    int16_t *weights = abr_check_bytes(c, w.count * w.stride * sizeof *weights);
    for (size_t i = 0; i < w.count * w.stride; i++)
        weights[i] %= 256;
    int32_t *offsets = abr_check_bytes(c, w.channels * sizeof *offsets);
    for (size_t i = 0; i < w.channels; i++)
        offsets[i] /= 4;
    w.taps = taps;
    w.weights = weights;
    w.offsets = offsets;
    const outputs sums = make_outputs(c, w.pixels * w.stride * sizeof *w.sums);
    const outputs largest = make_outputs(c, abr_check_span(w.pixels, w.stride, w.channels, 1));
    for (int side = 0; side < 2; side++) {
        const abr_kernels *k = side ? c->isa : &abr_kernels_c;
        uint8_t *y[MOST_PIXELS];
        for (size_t p = 0; p < w.pixels; p++)
            y[p] = (uint8_t *)(side ? largest.got : largest.want) + p * w.stride;
        abr_qwindow own = w;
        own.y = y;
        own.sums = side ? sums.got : sums.want;
        k->qdepthwise(&own);
        k->qmax_pool(&own);
    }
    compare(c, sums);
    compare(c, largest);
}

static abr_rounding any_rounding(abr_check *c)
{
    const bool clips = PICK(0, 1);
    return (abr_rounding){ (int32_t)PICK(0, 255), clips ? (int32_t)PICK(0, 100) : 0,
                           clips ? (int32_t)PICK(100, 255) : 255, PICK(0, 1) ? abr_check_bytes(c, 256) : NULL };
}

static void check_rescaling(abr_check *c)
{
    enum { MOST_ROWS = 9 };
    abr_rescaling s = {
        .rows = PICK(0, MOST_ROWS), .columns = PICK(0, 140), .first = PICK(0, 2), .rounding = any_rounding(c)
    };
    s.stride = (s.columns + c->isa->lanes - 1) / c->isa->lanes * c->isa->lanes;
    float *scales = abr_check_random(c, s.stride, 1), *biases = abr_check_random(c, s.stride, 50);
    int32_t *zeros = abr_check_bytes(c, s.stride * sizeof *zeros), row_sums[MOST_ROWS];
    for (size_t i = 0; i < s.stride; i++) {
        scales[i] = PICK(0, 9) ? 0.25f : 0x1p30f;
        biases[i] = rintf(biases[i]);
        zeros[i] %= 16;
    }
    s.scales = scales;
    s.biases = biases;
    const size_t width = s.first + s.columns;
    const outputs sums = make_outputs(c, s.rows * s.stride * sizeof *s.sums), bytes = make_outputs(c, s.rows * width);
    for (size_t i = 0; i < s.rows * s.stride; i++)
        ((int32_t *)sums.got)[i] = ((int32_t *)sums.want)[i] %= 700;
    for (size_t r = 0; r < s.rows; r++)
        row_sums[r] = (int32_t)PICK(0, 9);
    for (int side = 0; side < 2; side++) {
        const abr_kernels *k = side ? c->isa : &abr_kernels_c;
        uint8_t *y[MOST_ROWS];
        for (size_t r = 0; r < s.rows; r++)
            y[r] = (uint8_t *)(side ? bytes.got : bytes.want) + r * width;
        abr_rescaling own = s;
        own.y = y;
        own.sums = side ? sums.got : sums.want;
        k->centre(own.sums, s.stride, s.rows, row_sums, zeros);
        k->requantize(&own);
        own.columns = s.stride;
        k->rescale(&own);
    }
    compare(c, bytes);
    compare(c, sums);
}

static void check_maps(abr_check *c)
{
    abr_qelementwise m = { .rows = PICK(0, 4),
                           .columns = PICK(0, 140),
                           .scale = PICK(0, 1) ? 0.5f : 0.3f,
                           .rounding = any_rounding(c),
                           .in = { { 0.25f, (int32_t)PICK(0, 255) }, { 0.7f, (int32_t)PICK(0, 255) } } };
    m.y_stride = m.columns + PICK(0, 1);
    m.a_stride = m.columns + PICK(0, 1);
    m.b_stride = m.columns + PICK(0, 1);
    const size_t which = PICK(0, 3), count = abr_check_span(m.rows, m.a_stride, m.columns, 1);
    float *floats = abr_check_random(c, count, 100);
    if (count)
        floats[PICK(0, count - 1)] = (float[]){ NAN, INFINITY, -1e30f, 1.25f }[PICK(0, 3)];
    m.a = which == 0 ? floats : abr_check_bytes(c, count);
    m.b = which == 3 ? abr_check_bytes(c, abr_check_span(m.rows, m.b_stride, m.columns, 1)) : NULL;
    m.rounding.table = which == 2 ? abr_check_bytes(c, 256) : m.rounding.table;
    const outputs y =
        make_outputs(c, abr_check_span(m.rows, m.y_stride, m.columns, 1) * (which == 1 ? sizeof(float) : 1));
    for (int side = 0; side < 2; side++) {
        const abr_kernels *k = side ? c->isa : &abr_kernels_c;
        m.y = side ? y.got : y.want;
        (void (*[])(const abr_qelementwise *)){ k->quantize, k->dequantize, k->look_up, k->qadd }[which](&m);
    }
    compare(c, y);
}

static void check_update(abr_check *c)
{
    const size_t count = PICK(1, 64), channels = PICK(1, 140), stride = channels + PICK(0, 2);
    uint8_t *x = abr_check_bytes(c, abr_check_span(count, stride, channels, 1));
    const outputs cached = make_outputs(c, count * channels);
    uint64_t tested = 0, stored = 0, over[2];
    for (size_t i = 0; i < count; i++) {
        memcpy(x + i * stride, (uint8_t *)cached.want + i * channels, channels);
        x[i * stride + PICK(0, channels - 1)] += PICK(0, 3);
        tested |= (uint64_t)(PICK(0, 2) > 0) << i;
        stored |= (uint64_t)!PICK(0, 2) << i;
    }
    const float limit = (float)PICK(0, 4);
    over[0] = abr_kernels_c.cache_update_bytes(&(abr_pixels){ x, stride, cached.want, channels, false }, tested, stored,
                                               limit);
    over[1] =
        c->isa->cache_update_bytes(&(abr_pixels){ x, stride, cached.got, channels, false }, tested, stored, limit);
    compare(c, (outputs){ &over[0], &over[1], sizeof *over });
    compare(c, cached);
}

const abr_check_case abr_check_byte_cases[] = {
    { "qgemm", check_gemm },         { "windows of bytes", check_windows },  { "rescaling", check_rescaling },
    { "maps of bytes", check_maps }, { "cache_update_bytes", check_update }, { 0 },
};
