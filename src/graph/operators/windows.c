/* Operators that slide a window over an image. A signal with one spatial axis is an image of one row. */
#include "graph/operators/formulas.h"

#include "base/numbers.h"

#include <inttypes.h>

enum { LEAST_SEPARATED = 5 };

typedef enum { PAD_GIVEN, PAD_NONE, PAD_SAME_UPPER, PAD_SAME_LOWER } padding;

static abr_value *as_image(const abr_translation *t, abr_value *x)
{
    const int64_t *d = x->shape.dims;
    if (!abr_build_needs_float(t->graph, x) || (x->shape.rank != 3 && x->shape.rank != 4))
        return abr_unsupported(t, "it takes one or two spatial axes, not size %s", abr_shape_text(&x->shape).text);
    return x->shape.rank == 3 ? abr_build_reshape(t->graph, x, ABR_SHAPE(d[0], d[1], 1, d[2])) : x;
}

/* Fills in the rest of a window of known size, and returns how many places it takes along an axis of `length`. */
static int64_t place_window(const abr_translation *t, abr_extent *e, int axis, int64_t length)
{
    const padding mode = abr_attribute_choice(t, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    e->stride = abr_axis_attribute(t, "strides", 1, 0, axis, 1, ABR_MAX_TAPS);
    e->dilation = abr_axis_attribute(t, "dilations", 1, 0, axis, 1, ABR_MAX_TAPS);
    const int64_t reach = (e->size - 1) * e->dilation + 1;
    if (mode == PAD_GIVEN) {
        e->before = abr_axis_attribute(t, "pads", 2, 0, axis, 0, ABR_MAX_TAPS);
        e->after = abr_axis_attribute(t, "pads", 2, 1, axis, 0, ABR_MAX_TAPS);
    } else if (mode != PAD_NONE) {
        const int64_t total = abr_max((abr_divide_up(length, e->stride) - 1) * e->stride + reach - length, 0);
        e->before = mode == PAD_SAME_UPPER ? total / 2 : total - total / 2;
        e->after = total - e->before;
    }
    const bool rounds_up = abr_attribute_integer(t, "ceil_mode", 0);
    const int64_t room = length + e->before + e->after - reach + (rounds_up ? e->stride - 1 : 0);
    if (room < 0 || length < 1 || e->size < 1) {
        abr_invalid(t, "a window of %" PRId64 " does not fit an input of size %s", reach,
                    abr_shape_text(&t->in[0]->shape).text);
        return 0;
    }
    /* Rounding up must not add a window that starts in the padding. */
    const int64_t last = room / e->stride;
    return last + !(rounds_up && last * e->stride >= length + e->before);
}

static abr_value *slide(const abr_translation *t, abr_node node, int64_t channels)
{
    const int64_t *d = node.inputs[0]->shape.dims;
    if (node.window[0].size * node.window[1].size > ABR_MAX_TAPS)
        return abr_unsupported(t, "its window has more than %d taps", ABR_MAX_TAPS);
    if (!abr_graph_ok(t->graph))
        return node.inputs[0];
    const int64_t height = place_window(t, &node.window[0], 0, d[2]), width = place_window(t, &node.window[1], 1, d[3]);
    abr_value *columns;
    if (node.primitive == ABR_POOL && node.function == ABR_FN_MAX &&
        abr_min(node.window[0].size, node.window[1].size) >= LEAST_SEPARATED) {
        /* The largest in a square is the largest of its columns' largest. */
        abr_node down = node;
        down.window[1] = node.window[0] = (abr_extent){ .size = 1, .stride = 1, .dilation = 1 };
        columns = abr_graph_add(t->graph, down, ABR_FLOAT32, ABR_SHAPE(d[0], channels, height, d[3]));
        node.inputs = &columns;
    }
    abr_value *y = abr_graph_add(t->graph, node, ABR_FLOAT32, ABR_SHAPE(d[0], channels, height, width));
    return t->in[0]->shape.rank == 3 ? abr_build_reshape(t->graph, y, ABR_SHAPE(d[0], channels, width)) : y;
}

static abr_value *conv(const abr_translation *t)
{
    abr_value *x = as_image(t, t->in[0]), *weights = as_image(t, t->in[1]);
    abr_parameter(t, "weights", 1);
    abr_value *bias = abr_parameter(t, "bias", 2);
    const int64_t groups = abr_attribute_integer(t, "group", 1), channels = x->shape.dims[1], *w = weights->shape.dims;
    if (groups < 1 || channels % groups || w[0] % groups)
        return abr_invalid(t, "%" PRId64 " and %" PRId64 " channels do not split into %" PRId64 " groups", channels,
                           w[0], groups);
    const abr_list stated = abr_parameter_list(t, "kernel_shape", -1);
    if (w[1] != channels / groups || !abr_shape_elements(&weights->shape) ||
        t->in[1]->shape.rank != t->in[0]->shape.rank ||
        (stated.given && (abr_axis_attribute(t, "kernel_shape", 1, 0, 0, 1, ABR_MAX_TAPS) != w[2] ||
                          abr_axis_attribute(t, "kernel_shape", 1, 0, 1, 1, ABR_MAX_TAPS) != w[3])))
        return abr_invalid(t, "weights of size %s do not fit its kernel_shape or an input of size %s",
                           abr_shape_text(&t->in[1]->shape).text, abr_shape_text(&t->in[0]->shape).text);
    if (bias && (!abr_build_needs_float(t->graph, bias) || abr_shape_elements(&bias->shape) != w[0]))
        return abr_invalid(t, "a bias of size %s does not fit %" PRId64 " channels", abr_shape_text(&bias->shape).text,
                           w[0]);
    return slide(t,
                 (abr_node){ ABR_CONV, ABR_INPUTS(x, weights, bias, NULL), .groups = groups,
                             .window = { { .size = w[2] }, { .size = w[3] } } },
                 w[0]);
}

static abr_value *pool(const abr_translation *t)
{
    abr_value *bytes = t->variant == ABR_FN_MAX ? abr_pick_among_bytes(t) : NULL;
    if (bytes)
        return bytes;
    abr_value *x = as_image(t, t->in[0]);
    if (!abr_parameter(t, "kernel_shape", -1))
        return abr_invalid(t, "it has no kernel_shape");
    abr_node node = { ABR_POOL, ABR_INPUTS(x),
                      .function = abr_attribute_integer(t, "count_include_pad", 0) ? ABR_FN_ADD : t->variant };
    for (int axis = 0; axis < 2; axis++)
        node.window[axis].size = abr_axis_attribute(t, "kernel_shape", 1, 0, axis, 1, ABR_MAX_TAPS);
    return slide(t, node, x->shape.dims[1]);
}

static abr_value *global_pool(const abr_translation *t)
{
    abr_value *x = t->in[0];
    const int64_t *d = x->shape.dims;
    if (x->shape.rank == 4 && x->type == ABR_FLOAT32 && d[2] * d[3] <= ABR_MAX_TAPS)
        return slide(t,
                     (abr_node){ ABR_POOL, ABR_INPUTS(x), .function = t->variant,
                                 .window = { { .size = d[2] }, { .size = d[3] } } },
                     d[1]);
    for (int axis = x->shape.rank; axis-- > 2;)
        x = abr_build_reduce(t->graph, t->variant, x, axis);
    return x;
}

#define WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"

const abr_operator abr_window_operators[] = {
    { "AveragePool", 1, 1, 1, pool, ABR_FN_MEAN, WINDOW_ATTRIBUTES " ceil_mode count_include_pad" },
    { "Conv", 2, 3, 1, conv, 0, WINDOW_ATTRIBUTES " group" },
    { "GlobalAveragePool", 1, 1, 1, global_pool, ABR_FN_MEAN, "" },
    { "GlobalMaxPool", 1, 1, 1, global_pool, ABR_FN_MAX, "" },
    { "MaxPool", 1, 1, 1, pool, ABR_FN_MAX, WINDOW_ATTRIBUTES " ceil_mode storage_order" },
    { 0 },
};
