/* int8 depthwise convolution and pooling. Taps outside the image point at the byte that stands for 0, or at the least
 * one. */
#include "backend/cpu/steps/qconv_step.h"

#include <string.h>

enum { TILE_SUMS = 8192, MOST_CHANNELS = 1024, MOST_POINTERS = 32 * 1024 };

/* Kernels take taps in pairs. */
static int64_t taps_of(const abr_node *node)
{
    return abr_round_up(node->window[0].size * node->window[1].size, 2);
}

static void point_at_taps(const abr_qconv_step *s, const uint8_t *in, const abr_run *run, const uint8_t *outside,
                          const uint8_t **table)
{
    const abr_extent *v = &s->node->window[0], *h = &s->node->window[1];
    const int64_t *size = s->node->inputs[0]->shape.dims, taps = taps_of(s->node), pixel = s->in.view.strides[3];
    const int64_t length = run->length, stride = h->stride;
    for (int64_t i = 0; i < length; i++)
        table[i * taps + taps - 1] = outside;
    for (int64_t ky = 0; ky < v->size; ky++) {
        const int64_t y = run->y * v->stride - v->before + ky * v->dilation;
        const uint64_t width = y >= 0 && y < size[2] ? size[3] : 0;
        const ptrdiff_t row = abr_pixel_offset(&s->in, run->image, y, 0);
        for (int64_t kx = 0; kx < h->size; kx++, table++)
            for (int64_t i = 0, x = run->x * stride - h->before + kx * h->dilation; i < length; i++, x += stride)
                table[i * taps] = (uint64_t)x < width ? in + (row + x * pixel) : outside;
    }
}

static void run_window(const abr_step *step, const abr_pass *pass, size_t tile, void *scratch)
{
    const abr_qconv_step *s = (const abr_qconv_step *)step;
    const abr_kernels *k = pass->kernels;
    const bool pools = s->node->primitive == ABR_POOL;
    const int64_t first = (int64_t)(tile % step->tiles) * MOST_CHANNELS, taps = taps_of(s->node);
    const int64_t channels = abr_min(s->node->output->shape.dims[1] - first, MOST_CHANNELS),
                  stride = abr_round_up(channels, k->lanes);
    const int32_t zero = pools ? 0 : abr_qconv_step_zero(s, pass);
    uint8_t *outside = memset(scratch, zero, channels);
    int32_t *offsets = (int32_t *)(outside + MOST_CHANNELS), *sums = offsets + MOST_CHANNELS;
    uint8_t **outputs = (uint8_t **)(sums + step->grain * abr_round_up(stride, 2));
    const uint8_t **table = (const uint8_t **)(outputs + step->grain);
    const size_t pixels = abr_qconv_step_outputs(s, pass, tile, outputs);
    abr_cursor cursor = abr_step_cursor(step, pass, tile);
    const uint8_t **next = table;
    for (abr_run run; abr_cursor_next(&cursor, &run); next += run.length * taps)
        point_at_taps(s, abr_place_element(&s->in, pass, first), &run, outside, next);

    abr_qwindow w = { table, pixels, taps, channels, .offsets = offsets, .sums = sums, .stride = stride, .y = outputs };
    if (pools) {
        for (size_t i = 0; i < pixels; i++)
            outputs[i] += first;
        k->qmax_pool(&w);
        return;
    }
    for (int64_t c = 0; c < channels; c++)
        offsets[c] = -zero * s->weights.totals[first + c];
    w.weights = (const int16_t *)s->weights.packed + 2 * first;
    w.weight_stride = s->weights.padded;
    k->qdepthwise(&w);
    abr_qconv_step_store(s, pass, tile, (abr_rescaling){ sums, stride, pixels, channels, .y = outputs, .first = first },
                         first);
}

void abr_plan_qwindow(abr_planner *p, abr_place out)
{
    abr_qconv_step *s =
        abr_plan_qconv_step(p, out, run_window, p->base.node->primitive == ABR_POOL ? "max pool" : "depthwise");
    if (!s)
        return;
    const int64_t *y = p->base.node->output->shape.dims;
    const int64_t most = abr_min(abr_max(TILE_SUMS / y[1], 14), MOST_POINTERS / taps_of(p->base.node));
    abr_plan_region(p, &s->step, &p->base.node->output->shape, abr_plan_grain(p, y[0] * y[2] * y[3], most, 1));
    s->step.tiles = abr_divide_up(y[1], MOST_CHANNELS);
}
