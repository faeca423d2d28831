/* One place along an axis of a value, computed without the others where the nodes before it allow. */
#include "graph/build.h"

enum { MAX_HOPS = 16 };

static abr_value *column(abr_graph *g, abr_value *x, int axis, int64_t at, int hops);

/* `count` of a convolution's channels, `step` apart. They come out with the same bits as in the whole. */
static abr_value *some_channels(abr_graph *g, const abr_node *conv, int64_t first, int64_t step, int64_t count)
{
    abr_node narrow = *conv;
    abr_value *inputs[ABR_PRODUCT_INPUTS] = { conv->inputs[ABR_IN_DATA] };
    for (int slot = ABR_IN_WEIGHTS; slot <= ABR_IN_BIAS && conv->inputs[slot]; slot++) {
        abr_value *all = conv->inputs[slot];
        all = slot == ABR_IN_BIAS ? abr_build_reshape(g, all, ABR_SHAPE(conv->output->shape.dims[1])) : all;
        abr_shape shape = all->shape;
        abr_mapping mapping = abr_mapping_identity(shape.rank);
        mapping.start[0] = first;
        mapping.step[0] = step;
        shape.dims[0] = count;
        inputs[slot] = abr_build_view(g, all, mapping, shape);
    }
    narrow.inputs = inputs;
    abr_shape shape = conv->output->shape;
    shape.dims[1] = count;
    return abr_graph_add(g, narrow, ABR_FLOAT32, shape);
}

static bool is_plain_conv(const abr_value *x)
{
    return abr_value_is(x, ABR_CONV) && x->producer->groups == 1 && !x->producer->inputs[ABR_IN_RESIDUAL];
}

static abr_value *of_concat(abr_graph *g, const abr_node *node, int axis, int64_t at, int hops)
{
    if (axis == node->axis) {
        abr_value *const *part = node->inputs;
        for (; at >= (*part)->shape.dims[axis]; part++)
            at -= (*part)->shape.dims[axis];
        return column(g, *part, axis, at, hops);
    }
    abr_value **parts = abr_graph_alloc(g, node->input_count, sizeof *parts);
    for (size_t i = 0; parts && i < node->input_count; i++)
        parts[i] = column(g, node->inputs[i], axis, at, hops / (int)(1 + node->input_count / 8));
    return parts ? abr_build_concat(g, parts, node->input_count, node->axis) : NULL;
}

static abr_value *of_view(abr_graph *g, const abr_node *node, int axis, int64_t at, abr_shape shape, int hops)
{
    abr_mapping mapping = node->mapping;
    const int source = mapping.source[axis];
    if (!mapping.step[axis])
        return NULL;
    abr_value *narrow = column(g, node->inputs[0], source, mapping.start[source] + at * mapping.step[axis], hops);
    mapping.start[source] = 0;
    return abr_build_view(g, narrow, mapping, shape);
}

static abr_value *of_reshape(abr_graph *g, const abr_node *node, int axis, int64_t at, abr_shape shape, int hops)
{
    abr_value *x = node->inputs[0];
    const int64_t size = node->output->shape.dims[axis], inner = abr_shape_product(&shape, axis + 1, shape.rank);
    for (int source = 0; source < x->shape.rank; source++) {
        const int64_t whole = x->shape.dims[source];
        if (abr_shape_product(&x->shape, source + 1, x->shape.rank) != inner || whole % size)
            continue;
        if (whole == size)
            return abr_build_reshape(g, column(g, x, source, at, hops), shape);
        if (source == 1 && is_plain_conv(x))
            return abr_build_reshape(g, some_channels(g, x->producer, at, size, whole / size), shape);
    }
    return NULL;
}

static abr_value *column(abr_graph *g, abr_value *x, int axis, int64_t at, int hops)
{
    const abr_node *node = hops && abr_graph_ok(g) && x->shape.dims[axis] > 1 ? x->producer : NULL;
    abr_shape shape = x->shape;
    shape.dims[axis] = 1;
    abr_value *y = NULL;
    if (node && node->primitive == ABR_CONCAT)
        y = of_concat(g, node, axis, at, hops - 1);
    else if (node && node->primitive == ABR_VIEW)
        y = of_view(g, node, axis, at, shape, hops - 1);
    else if (node && node->primitive == ABR_RESHAPE)
        y = of_reshape(g, node, axis, at, shape, hops - 1);
    else if (node && node->primitive == ABR_ACTIVATE)
        y = abr_build_activate(g, column(g, node->inputs[0], axis, at, hops - 1), node->activation);
    else if (node && axis == 1 && is_plain_conv(x))
        y = some_channels(g, node, at, 1, 1);
    return y ? y : abr_build_slice(g, x, axis, at, 1);
}

abr_value *abr_build_column(abr_graph *g, abr_value *x, int axis, int64_t at)
{
    if (at >= x->shape.dims[axis] || !abr_shape_elements(&x->shape))
        return abr_build_slice(g, x, axis, at, 1);
    return column(g, x, axis, at, MAX_HOPS);
}
