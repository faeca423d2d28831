#include "kernels/reference_quantized.h"

#include <math.h>
#include <string.h>

static uint32_t dot(const uint8_t *x, int32_t shift, const int8_t *w)
{
    int32_t sum = 0;
    for (int i = 0; i < ABR_QUAD; i++)
        sum += (x[i] - shift) * w[i];
    return sum;
}

void abr_plain_qgemm(const abr_qgemm *g)
{
    const abr_spills *s = &g->spills;
    for (size_t c = 0; c < g->channels; c++) {
        const size_t first = c - c % g->panel, vector = c / g->lanes;
        const size_t width = g->channels - first < g->panel ? g->channels - first : g->panel;
        for (size_t r = 0; r < g->count; r++) {
            uint32_t sum = g->offsets[c];
            for (size_t q = 0; q < g->quads; q++)
                sum += dot(g->rows[r] + q * ABR_QUAD, g->shift,
                           g->weights + (first * g->quads + q * width + c - first) * ABR_QUAD);
            for (int32_t i = s->starts ? s->starts[vector] : 0; s->starts && i < s->starts[vector + 1]; i++)
                sum += dot(g->rows[r] + s->quads[i] * ABR_QUAD, g->shift,
                           s->weights + (i * g->lanes + c % g->lanes) * ABR_QUAD);
            g->sums[r * g->channels + c] = (int32_t)sum;
        }
    }
}

void abr_plain_qdepthwise(const abr_qwindow *w)
{
    for (size_t p = 0; p < w->pixels; p++)
        for (size_t c = 0; c < w->channels; c++) {
            int32_t sum = w->offsets[c];
            for (size_t t = 0; t < w->count; t++)
                sum += w->taps[p * w->count + t][c] * w->weights[(t / 2 * w->weight_stride + c) * 2 + t % 2];
            w->sums[p * w->stride + c] = sum;
        }
}

void abr_plain_qmax_pool(const abr_qwindow *w)
{
    for (size_t p = 0; p < w->pixels; p++)
        for (size_t c = 0; c < w->channels; c++) {
            uint8_t best = 0;
            for (size_t t = 0; t < w->count; t++)
                best = w->taps[p * w->count + t][c] > best ? w->taps[p * w->count + t][c] : best;
            w->y[p][c] = best;
        }
}

void abr_plain_centre(int32_t *sums, size_t stride, size_t rows, const int32_t *row_sums, const int32_t *zeros)
{
    for (size_t i = 0; i < rows * stride; i++)
        sums[i] = (int32_t)(sums[i] - (uint32_t)row_sums[i / stride] * zeros[i % stride]);
}

static float rescaled(const abr_rescaling *s, size_t r, size_t c)
{
    return (float)s->sums[r * s->stride + c] * s->scales[c] + s->biases[c];
}

void abr_plain_rescale(const abr_rescaling *s)
{
    for (size_t r = 0; r < s->rows; r++)
        for (size_t c = 0; c < s->columns; c++)
            memcpy(&s->sums[r * s->stride + c], &(float){ rescaled(s, r, c) }, sizeof(float));
}

static uint8_t rounded(float steps, const abr_rounding *r)
{
    const uint8_t byte = (uint8_t)fminf(fmaxf(rintf(steps) + (float)r->zero, (float)r->low), (float)r->high);
    return r->table ? r->table[byte] : byte;
}

void abr_plain_requantize(const abr_rescaling *s)
{
    for (size_t r = 0; r < s->rows; r++)
        for (size_t c = 0; c < s->columns; c++)
            s->y[r][s->first + c] = rounded(rescaled(s, r, c), &s->rounding);
}

#define FOR_ELEMENTS(m)                                  \
    for (ptrdiff_t r = 0; r < (ptrdiff_t)(m)->rows; r++) \
        for (ptrdiff_t c = 0; c < (ptrdiff_t)(m)->columns; c++)
#define AT(type, name) ((type *)m->name)[r * m->name##_stride + c]

static float meaning(uint8_t byte, abr_quant_params q)
{
    return (float)(byte - q.zero) * q.scale;
}

void abr_plain_quantize(const abr_qelementwise *m)
{
    FOR_ELEMENTS(m)
    AT(uint8_t, y) = rounded(AT(const float, a) / m->scale, &m->rounding);
}

void abr_plain_dequantize(const abr_qelementwise *m)
{
    FOR_ELEMENTS(m)
    AT(float, y) = meaning(AT(const uint8_t, a), m->in[0]);
}

void abr_plain_look_up(const abr_qelementwise *m)
{
    FOR_ELEMENTS(m)
    AT(uint8_t, y) = m->rounding.table[AT(const uint8_t, a)];
}

void abr_plain_qadd(const abr_qelementwise *m)
{
    FOR_ELEMENTS(m)
    AT(uint8_t, y) = rounded(
        (meaning(AT(const uint8_t, a), m->in[0]) + meaning(AT(const uint8_t, b), m->in[1])) / m->scale, &m->rounding);
}

void abr_plain_load_bytes(const abr_pixels *p, uint64_t pixels)
{
    for (; pixels; pixels &= pixels - 1) {
        const int pixel = __builtin_ctzll(pixels);
        memcpy((uint8_t *)p->x + pixel * p->stride, (const uint8_t *)p->cached + pixel * p->channels, p->channels);
    }
}

uint64_t abr_plain_update_bytes(const abr_pixels *p, uint64_t tested, uint64_t stored, float limit)
{
    uint64_t over = 0;
    for (uint64_t left = tested | stored; left; left &= left - 1) {
        const int pixel = __builtin_ctzll(left);
        const uint8_t *x = (const uint8_t *)p->x + pixel * p->stride;
        uint8_t *cached = (uint8_t *)p->cached + pixel * p->channels;
        int64_t sum = 0;
        for (size_t c = 0; c < p->channels; c++)
            sum += (x[c] - cached[c]) * (x[c] - cached[c]);
        over |= tested & (uint64_t)((float)sum > limit) << pixel;
        if ((over | stored) >> pixel & 1)
            memcpy(cached, x, p->channels);
    }
    return over;
}
