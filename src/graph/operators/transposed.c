/* ConvTranspose. The outputs that lie alike between the inputs, a stride apart, are one phase, and each phase is an
 * ordinary convolution with some of the taps. So no zero is multiplied, and the phases are joined in such a way that
 * each can be written straight into its place. */
#include "graph/operators/formulas.h"

#include "base/numbers.h"

#include <inttypes.h>

enum { MAX_STRIDE = 64 };

typedef enum { PAD_GIVEN, PAD_NONE, PAD_SAME_UPPER, PAD_SAME_LOWER } padding;

/* Along one axis, input i and tap k add to output i * stride - before + k * dilation. */
typedef struct {
    int64_t inputs, outputs, taps, stride, dilation, before;
} spread;

static spread spread_along(const abr_translation *t, int axis, int64_t inputs, int64_t taps)
{
    const padding mode = abr_attribute_choice(t, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    spread s = { .inputs = inputs,
                 .taps = taps,
                 .stride = abr_axis_attribute(t, "strides", 1, 0, axis, 1, MAX_STRIDE),
                 .dilation = abr_axis_attribute(t, "dilations", 1, 0, axis, 1, ABR_MAX_TAPS) };
    const int64_t whole = (inputs - 1) * s.stride + (taps - 1) * s.dilation + 1 +
                          abr_axis_attribute(t, "output_padding", 1, 0, axis, 0, ABR_MAX_TAPS);
    const int64_t wanted = abr_parameter(t, "output_shape", -1)
                               ? abr_axis_attribute(t, "output_shape", 1, 0, axis, 1, ABR_MAX_ELEMENTS)
                           : mode >= PAD_SAME_UPPER ? abr_min(inputs * s.stride, whole)
                                                    : 0;
    if (wanted) {
        const int64_t total = abr_max(whole - wanted, 0);
        s.before = mode == PAD_SAME_UPPER ? total / 2 : total - total / 2;
        s.outputs = wanted;
    } else {
        s.before = abr_axis_attribute(t, "pads", 2, 0, axis, 0, ABR_MAX_TAPS);
        s.outputs = whole - s.before - abr_axis_attribute(t, "pads", 2, 1, axis, 0, ABR_MAX_TAPS);
    }
    if (s.outputs < 1 || s.outputs > ABR_MAX_ELEMENTS ||
        (abr_parameter(t, "kernel_shape", -1) &&
         abr_axis_attribute(t, "kernel_shape", 1, 0, axis, 1, ABR_MAX_TAPS) != taps))
        abr_invalid(t, "its pads or kernel_shape do not fit weights of size %s", abr_shape_text(&t->in[1]->shape).text);
    return s;
}

/* Narrows the node's data and weights along `axis` to what one phase reads. False if that is nothing. */
static bool narrow(abr_graph *g, abr_node *conv, int axis, const spread *s, int64_t phase)
{
    int64_t last = -1, step = 1, count = 0;
    for (int64_t k = 0; k < s->taps; k++) {
        if ((phase + s->before - k * s->dilation) % s->stride)
            continue;
        step = count++ ? k - last : 1;
        last = k;
    }
    const int64_t first = (phase + s->before - last * s->dilation) / s->stride;
    const int64_t dilation = count > 1 ? step * s->dilation / s->stride : 1;
    const int64_t end = first + abr_divide_up(s->outputs, s->stride) + (count - 1) * dilation;
    const int64_t from = abr_max(first, 0), to = abr_min(end, s->inputs);
    if (!count || from >= to)
        return false;
    conv->window[axis] = (abr_extent){ count, 1, dilation, from - first, end - to };
    conv->inputs[ABR_IN_DATA] = abr_build_slice(g, conv->inputs[ABR_IN_DATA], 2 + axis, from, to - from);

    abr_shape shape = conv->inputs[ABR_IN_WEIGHTS]->shape;
    abr_mapping mapping = abr_mapping_identity(shape.rank);
    mapping.start[2 + axis] = last;
    mapping.step[2 + axis] = -step;
    shape.dims[2 + axis] = count;
    conv->inputs[ABR_IN_WEIGHTS] = abr_build_view(g, conv->inputs[ABR_IN_WEIGHTS], mapping, shape);
    return true;
}

/* The weights, from [inputs, outputs / groups, ...] to a convolution's [outputs, inputs / groups, ...]. */
static abr_value *turned(abr_graph *g, abr_value *weights, int64_t groups)
{
    const abr_shape w = weights->shape;
    weights = abr_build_reshape(g, weights, ABR_SHAPE(groups, w.dims[0] / groups, w.dims[1], w.dims[2] * w.dims[3]));
    return abr_build_reshape(g, abr_build_swap(g, weights, 1, 2),
                             ABR_SHAPE(groups * w.dims[1], w.dims[0] / groups, w.dims[2], w.dims[3]));
}

static abr_value *one_phase(abr_graph *g, abr_value *const *operands, int64_t groups, const spread *s, int64_t y,
                            int64_t x, abr_shape shape)
{
    abr_value *bias = operands[ABR_IN_BIAS];
    abr_node conv = { ABR_CONV, ABR_INPUTS(operands[ABR_IN_DATA], operands[ABR_IN_WEIGHTS], bias, NULL),
                      .groups = groups };
    if (narrow(g, &conv, 0, &s[0], y) && narrow(g, &conv, 1, &s[1], x))
        return abr_graph_add(g, conv, ABR_FLOAT32, shape);
    return abr_build_broadcast(
        g, bias ? abr_build_reshape(g, bias, ABR_SHAPE(shape.dims[1], 1, 1)) : abr_build_scalar(g, ABR_FLOAT32, 0),
        shape);
}

static abr_value *all_phases(abr_graph *g, abr_value *const *operands, int64_t groups, const spread *s)
{
    const int64_t n = operands[ABR_IN_DATA]->shape.dims[0], c = operands[ABR_IN_WEIGHTS]->shape.dims[0];
    const int64_t h = abr_divide_up(s[0].outputs, s[0].stride), w = abr_divide_up(s[1].outputs, s[1].stride);
    const abr_shape whole = ABR_SHAPE(n, h * s[0].stride, w * s[1].stride, c);
    if (!abr_shape_is_valid(&whole))
        return abr_graph_value(g, ABR_FLOAT32, whole, NULL);
    abr_value *rows[MAX_STRIDE], *pixels[MAX_STRIDE];
    for (int64_t y = 0; y < s[0].stride; y++) {
        for (int64_t x = 0; x < s[1].stride; x++)
            pixels[x] = abr_build_transpose(g, one_phase(g, operands, groups, s, y, x, ABR_SHAPE(n, c, h, w)),
                                            (const int[ABR_MAX_RANK]){ 0, 2, 3, 1 });
        rows[y] = abr_build_reshape(g, abr_build_concat(g, pixels, s[1].stride, 3), ABR_SHAPE(n, h, whole.dims[2] * c));
    }
    abr_value *image = abr_build_reshape(g, abr_build_concat(g, rows, s[0].stride, 2), whole);
    image = abr_build_transpose(g, image, (const int[ABR_MAX_RANK]){ 0, 3, 1, 2 });
    return abr_build_slice(g, abr_build_slice(g, image, 2, 0, s[0].outputs), 3, 0, s[1].outputs);
}

/* A signal with one spatial axis is an image of one row. */
static abr_value *as_image(const abr_translation *t, abr_value *x)
{
    const int64_t *d = x->shape.dims;
    abr_build_needs_float(t->graph, x);
    return x->shape.rank == 3 ? abr_build_reshape(t->graph, x, ABR_SHAPE(d[0], d[1], 1, d[2])) : x;
}

static abr_value *conv_transpose(const abr_translation *t)
{
    abr_graph *g = t->graph;
    abr_parameter(t, "weights", 1);
    abr_value *x = as_image(t, t->in[0]), *weights = as_image(t, t->in[1]), *bias = abr_parameter(t, "bias", 2);
    const int64_t groups = abr_attribute_integer(t, "group", 1), *d = x->shape.dims, *w = weights->shape.dims;
    if (!abr_needs_rank(t, t->in[0], 3, 4) || t->in[1]->shape.rank != t->in[0]->shape.rank || w[0] != d[1] ||
        groups < 1 || w[0] % groups || !abr_shape_elements(&weights->shape) || !abr_shape_elements(&x->shape))
        return abr_invalid(t, "weights of size %s in %" PRId64 " groups do not fit an input of size %s",
                           abr_shape_text(&t->in[1]->shape).text, groups, abr_shape_text(&t->in[0]->shape).text);
    if (w[2] * w[3] > ABR_MAX_TAPS)
        return abr_unsupported(t, "its window has more than %d taps", ABR_MAX_TAPS);
    if (bias && (!abr_build_needs_float(g, bias) || abr_shape_elements(&bias->shape) != w[1] * groups))
        return abr_invalid(t, "a bias of size %s does not fit %" PRId64 " channels", abr_shape_text(&bias->shape).text,
                           w[1] * groups);
    const spread s[] = { spread_along(t, 0, d[2], w[2]), spread_along(t, 1, d[3], w[3]) };
    if (!abr_graph_ok(g))
        return x;
    abr_value *y = all_phases(g, (abr_value *[]){ x, turned(g, weights, groups), bias }, groups, s);
    return t->in[0]->shape.rank == 3 ? abr_build_reshape(g, y, ABR_SHAPE(d[0], y->shape.dims[1], s[1].outputs)) : y;
}

const abr_operator abr_transposed_operators[] = {
    { "ConvTranspose", 2, 3, 1, conv_transpose, 0,
      "auto_pad dilations group kernel_shape output_padding output_shape pads strides" },
    { 0 },
};
