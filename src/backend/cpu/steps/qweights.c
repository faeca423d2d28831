#include "backend/cpu/steps/qweights.h"

#include "graph/compact.h"

#include <stdlib.h>

/* A packed constant is the lists of totals, zeros and spills' starts, and then the weights. */
typedef struct {
    const abr_kernels *kernels;
    const abr_value *value;
    bool transposed;
    int64_t taps, depth;
    abr_qweights sizes;
} packing;

static int64_t listed(const packing *k)
{
    return k->sizes.groups * k->sizes.padded;
}

static int64_t list_room(const packing *k)
{
    return abr_round_up(3 * listed(k) + 1, ABR_CACHE_LINE / sizeof(int32_t));
}

/* What makes a stored byte signed. */
static int shift(const packing *k)
{
    return k->value->type == ABR_UINT8 ? INT8_MIN : 0;
}

static int zero_of(const packing *k, int64_t channel)
{
    return abr_scaling_zero(k->value, channel) + shift(k);
}

/* Of a channel counted through all groups; 0 past the last term. */
static int weight(const packing *k, int64_t channel, int64_t term)
{
    if (term >= k->sizes.terms)
        return 0;
    const int64_t at = k->transposed ? term * k->sizes.channels + channel
                                     : channel * k->sizes.terms + term % k->depth * k->taps + term / k->depth;
    return shift(k) ? ((const uint8_t *)k->value->data)[at] + shift(k) : ((const int8_t *)k->value->data)[at];
}

/* One quad for each channel of a vector, and what spills from those. Returns whether anything does. */
static bool split_vector(const packing *k, int64_t group, int64_t first, int64_t quad, int8_t *kept, int8_t *spilt)
{
    bool spills = false;
    for (int64_t i = 0; i < (int64_t)k->kernels->lanes * ABR_QUAD; i += 2) {
        const int64_t channel = first + i / ABR_QUAD, term = quad * ABR_QUAD + i % ABR_QUAD;
        const bool exists = channel < k->sizes.channels;
        const int a = exists ? weight(k, group * k->sizes.channels + channel, term) : 0;
        const int b = exists ? weight(k, group * k->sizes.channels + channel, term + 1) : 0;
        const bool over = k->kernels->pairs_saturate && abs(a + b) > -INT8_MIN;
        kept[i] = (int8_t)a;
        kept[i + 1] = (int8_t)(over ? 0 : b);
        spilt[i] = 0;
        spilt[i + 1] = (int8_t)(over ? b : 0);
        spills = spills || over;
    }
    return spills;
}

static void list_channels(const packing *k, int32_t *lists)
{
    for (int64_t channel = 0; channel < k->sizes.groups * k->sizes.channels; channel++) {
        const int64_t at = channel / k->sizes.channels * k->sizes.padded + channel % k->sizes.channels;
        const int zero = lists[listed(k) + at] = zero_of(k, channel);
        for (int64_t term = 0; term < k->sizes.terms; term++)
            lists[at] += weight(k, channel, term) - zero;
    }
}

static void pack_panels(float *to, const float *from, const abr_weight_form *form, const void *context)
{
    (void)from, (void)form;
    const packing *k = context;
    const int64_t lanes = k->kernels->lanes, panel = k->kernels->panel, padded = k->sizes.padded;
    const int64_t quads = abr_divide_up(k->sizes.terms, ABR_QUAD);
    int32_t *starts = (int32_t *)to + 2 * listed(k);
    int8_t *weights = (int8_t *)(to + list_room(k)), spilt[ABR_MAX_LANES * ABR_QUAD];
    list_channels(k, (int32_t *)to);
    for (int64_t at = 0; at < listed(k); at += lanes, starts++) {
        const int64_t first = at % padded, inside = first % panel, width = abr_min(panel, padded - (first - inside));
        starts[1] = starts[0];
        for (int64_t quad = 0; quad < quads; quad++)
            starts[1] += split_vector(k, at / padded, first, quad,
                                      weights + ((at - inside) * quads + quad * width + inside) * ABR_QUAD, spilt);
    }
}

/* Their weights, and then their quads. */
static void pack_spills(float *to, const float *from, const abr_weight_form *form, const void *context)
{
    (void)from;
    const packing *k = context;
    const int64_t lanes = k->kernels->lanes, count = form->floats / (lanes + 1);
    int32_t *quads = (int32_t *)to + count * lanes;
    int8_t kept[ABR_MAX_LANES * ABR_QUAD];
    for (int64_t at = 0, done = 0; at < listed(k); at += lanes)
        for (int32_t quad = 0; quad * ABR_QUAD < k->sizes.terms && done < count; quad++)
            if (split_vector(k, at / k->sizes.padded, at % k->sizes.padded, quad, kept, (int8_t *)(to + done * lanes)))
                quads[done++] = quad;
}

static void pack_pairs(float *to, const float *from, const abr_weight_form *form, const void *context)
{
    (void)from, (void)form;
    const packing *k = context;
    int16_t *weights = (int16_t *)(to + list_room(k));
    list_channels(k, (int32_t *)to);
    for (int64_t channel = 0; channel < k->sizes.channels; channel++)
        for (int64_t tap = 0; tap < k->taps; tap++)
            weights[(tap / 2 * k->sizes.padded + channel) * 2 + tap % 2] =
                (int16_t)(weight(k, channel, tap) - zero_of(k, channel));
}

abr_qweights abr_plan_qweights(abr_planner *p)
{
    const abr_node *node = p->base.node;
    const bool depthwise = abr_is_depthwise(node);
    const int64_t lanes = p->kernels->lanes, taps = node->window[0].size * node->window[1].size;
    const int64_t depth = node->inputs[ABR_IN_DATA]->shape.dims[1] / node->groups,
                  groups = depthwise ? 1 : node->groups;
    const int64_t channels = node->output->shape.dims[1] / groups;
    abr_qweights w = { groups, channels, abr_round_up(channels, lanes), .terms = taps * depth };
    const packing k = { p->kernels, node->inputs[ABR_IN_WEIGHTS], node->transposed, taps, depth, w };
    abr_weight_form form = { depthwise ? pack_pairs : pack_panels,
                             list_room(&k) + listed(&k) * abr_divide_up(w.terms, depthwise ? 2 : ABR_QUAD),
                             { groups, channels, taps, depth, node->transposed },
                             .raw = true };
    if (!(w.totals = abr_weights_get(p->weights, p->base.graph, k.value, &form, &k)))
        return w;
    w.packed = w.totals + list_room(&k);
    for (int64_t i = 0; i < listed(&k) && !depthwise && !w.zeros; i++)
        w.zeros = w.totals[listed(&k) + i] ? w.totals + listed(&k) : NULL;

    const int32_t *starts = w.totals + 2 * listed(&k), count = starts[listed(&k) / lanes];
    form.pack = pack_spills;
    form.floats = count * (lanes + 1);
    const int32_t *spilt = count ? abr_weights_get(p->weights, p->base.graph, k.value, &form, &k) : NULL;
    if (spilt)
        w.spills = (abr_spills){ starts, spilt + count * lanes, (const int8_t *)spilt };
    return w;
}
