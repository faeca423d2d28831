/* Norms, normalizations and other formulas over sums along axes. */
#include "graph/operators/formulas.h"

#include "graph/element.h"

#include <float.h>
#include <inttypes.h>

enum { L1 = 1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };
enum { MAX_NEIGHBOURS = 255 };

static abr_value *squared(abr_graph *g, abr_value *x)
{
    return abr_build_binary(g, ABR_FN_MUL, x, x);
}

/* The largest along the axes, kept finite so that it can be taken from every element. */
static abr_value *peak(abr_graph *g, abr_value *x, unsigned axes)
{
    if (!abr_type_is_real(x->type))
        return abr_graph_fail(g, ABR_UNSUPPORTED, "it does not run on %s", abr_type_name(x->type));
    const double most = x->type == ABR_FLOAT64 ? DBL_MAX : FLT_MAX;
    abr_value *largest = abr_reduced(g, ABR_FN_MAX, x, axes);
    return abr_with_number(g, ABR_FN_MIN, abr_with_number(g, ABR_FN_MAX, largest, -most), most);
}

static abr_value *log_of_sum(abr_graph *g, abr_value *x, unsigned axes)
{
    return abr_build_unary(g, ABR_FN_LOG, abr_reduced(g, ABR_FN_ADD, x, axes));
}

static abr_value *norm(abr_graph *g, int kind, abr_value *x, unsigned axes)
{
    switch (kind) {
    case L1:
        return abr_reduced(g, ABR_FN_ADD, abr_build_unary(g, ABR_FN_ABS, x), axes);
    case L2:
        return abr_build_unary(g, ABR_FN_SQRT, norm(g, SUM_SQUARE, x, axes));
    case SUM_SQUARE:
        return abr_reduced(g, ABR_FN_ADD, squared(g, x), axes);
    case LOG_SUM:
        return log_of_sum(g, x, axes);
    default: {
        abr_value *top = peak(g, x, axes);
        abr_value *terms = abr_build_unary(g, ABR_FN_EXP, abr_build_binary(g, ABR_FN_SUB, x, top));
        return abr_build_binary(g, ABR_FN_ADD, log_of_sum(g, terms, axes), top);
    }
    }
}

static abr_value *reduce(const abr_translation *t)
{
    const abr_shape *from = &t->in[0]->shape;
    const abr_list list = abr_parameter_list(t, "axes", 1);
    const unsigned all = abr_attribute_integer(t, "noop_with_empty_axes", 0) ? 0 : (1u << from->rank) - 1;
    const unsigned axes = list.count ? abr_axis_set(t, &list, from->rank) : all;
    abr_value *y = norm(t->graph, t->variant, t->in[0], axes);
    abr_shape rest = { 0 };
    for (int i = 0; i < from->rank; i++)
        if (!(axes >> i & 1))
            rest.dims[rest.rank++] = from->dims[i];
    return abr_attribute_integer(t, "keepdims", 1) ? y : abr_build_reshape(t->graph, y, rest);
}

static abr_value *lp_normalization(const abr_translation *t)
{
    abr_graph *g = t->graph;
    const int64_t p = abr_attribute_integer(t, "p", 2);
    const int axis = abr_axis(t, abr_attribute_integer(t, "axis", -1), t->in[0]->shape.rank);
    if (p != L1 && p != L2)
        return abr_invalid(t, "p is %" PRId64 ", not 1 or 2", p);
    abr_value *size = norm(g, (int)p, t->in[0], 1u << axis);
    abr_value *empty = abr_build_cast(g, abr_with_number(g, ABR_FN_EQUAL, size, 0), size->type);
    return abr_build_binary(g, ABR_FN_DIV, t->in[0], abr_build_binary(g, ABR_FN_ADD, size, empty));
}

static abr_value *mean_variance_normalization(const abr_translation *t)
{
    abr_graph *g = t->graph;
    abr_list list = abr_parameter_list(t, "axes", -1);
    list = list.given ? list : (abr_list){ true, 3, { 0, 2, 3 } };
    const unsigned axes = list.count ? abr_axis_set(t, &list, t->in[0]->shape.rank) : (1u << t->in[0]->shape.rank) - 1;
    abr_build_needs_float(g, t->in[0]);
    abr_value *centred = abr_build_binary(g, ABR_FN_SUB, t->in[0], abr_reduced(g, ABR_FN_MEAN, t->in[0], axes));
    abr_value *spread = abr_build_unary(g, ABR_FN_SQRT, abr_reduced(g, ABR_FN_MEAN, squared(g, centred), axes));
    return abr_build_binary(g, ABR_FN_DIV, centred, abr_with_number(g, ABR_FN_ADD, spread, 1e-9));
}

enum { LOG_SOFTMAX, HARDMAX };

static abr_value *like_softmax(const abr_translation *t)
{
    abr_graph *g = t->graph;
    const abr_shape *shape = &t->in[0]->shape;
    const bool flattens = t->opset < 13;
    const int axis = abr_axis(t, abr_attribute_integer(t, "axis", flattens ? 1 : -1), shape->rank);
    const int end = flattens ? shape->rank : axis + 1;
    const int64_t size = abr_shape_product(shape, axis, end);
    abr_value *x = abr_build_reshape(
        g, t->in[0], ABR_SHAPE(abr_shape_product(shape, 0, axis), size, abr_shape_product(shape, end, shape->rank)));
    if (t->variant == HARDMAX) {
        abr_value *best = abr_build_top(g, ABR_FN_MAX, x, 1, 1);
        x = abr_build_cast(g, abr_build_binary(g, ABR_FN_EQUAL, best, abr_counting(g, size, 1, 2)), x->type);
    } else {
        x = abr_build_binary(g, ABR_FN_SUB, x, peak(g, x, 1u << 1));
        x = abr_build_binary(g, ABR_FN_SUB, x, log_of_sum(g, abr_build_unary(g, ABR_FN_EXP, x), 1u << 1));
    }
    return abr_build_reshape(g, x, *shape);
}

/* A scale or a bias, shaped to broadcast against the input. Opset 18 gives one number for each group. */
static abr_value *for_each_channel(const abr_translation *t, abr_value *list, int64_t groups)
{
    const abr_shape *x = &t->in[0]->shape;
    if (abr_shape_elements(&list->shape) == groups)
        list = abr_build_broadcast(t->graph, abr_build_reshape(t->graph, list, ABR_SHAPE(groups, 1)),
                                   ABR_SHAPE(groups, x->dims[1] / groups));
    return abr_build_reshape(t->graph, list, (abr_shape){ x->rank - 1, { x->dims[1], 1, 1, 1, 1, 1, 1, 1 } });
}

/* InstanceNormalization has a group for each channel. */
static abr_value *group_normalization(const abr_translation *t)
{
    abr_graph *g = t->graph;
    abr_value *x = t->in[0];
    if (!abr_needs_rank(t, x, 2, ABR_MAX_RANK) || !abr_build_needs_float(g, x))
        return x;
    const int64_t channels = x->shape.dims[1], groups = abr_attribute_integer(t, "num_groups", channels);
    if (groups < 1 || channels % groups)
        return abr_invalid(t, "%" PRId64 " channels do not split into %" PRId64 " groups", channels, groups);
    abr_value *y = abr_build_reshape(
        g, x, ABR_SHAPE(x->shape.dims[0], groups, abr_shape_product(&x->shape, 1, x->shape.rank) / groups));
    const abr_node node = { ABR_NORMALIZE, ABR_INPUTS(y), .axis = 2,
                            .epsilon = abr_attribute_real(t, "epsilon", 1e-5f) };
    y = abr_build_reshape(g, abr_graph_add(g, node, y->type, y->shape), x->shape);
    y = abr_build_binary(g, ABR_FN_MUL, y, for_each_channel(t, t->in[1], groups));
    return abr_build_binary(g, ABR_FN_ADD, y, for_each_channel(t, t->in[2], groups));
}

static abr_value *local_response_normalization(const abr_translation *t)
{
    abr_graph *g = t->graph;
    abr_value *x = t->in[0];
    const int64_t size = abr_attribute_integer(t, "size", 0), channels = x->shape.dims[1];
    if (!abr_needs_rank(t, x, 2, ABR_MAX_RANK) || !abr_build_needs_float(g, x) || size < 1 || size > MAX_NEIGHBOURS)
        return abr_unsupported(t, "its size must be from 1 to %d", MAX_NEIGHBOURS);
    abr_value *squares =
        abr_with_zeros(g, abr_with_zeros(g, squared(g, x), 1, (size - 1) / 2, false), 1, size / 2, true);
    abr_value *sum = abr_build_slice(g, squares, 1, 0, channels);
    for (int64_t i = 1; i < size; i++)
        sum = abr_build_binary(g, ABR_FN_ADD, sum, abr_build_slice(g, squares, 1, i, channels));
    sum = abr_with_number(g, ABR_FN_MUL, sum, abr_attribute_real(t, "alpha", 1e-4f) / (double)size);
    sum = abr_with_number(g, ABR_FN_ADD, sum, abr_attribute_real(t, "bias", 1));
    return abr_build_binary(g, ABR_FN_MUL, x,
                            abr_with_number(g, ABR_FN_POW, sum, -abr_attribute_real(t, "beta", 0.75f)));
}

/* Moved `count` places along the axis, with zeros coming in. */
static abr_value *shifted(abr_graph *g, abr_value *x, int axis, int64_t count, bool back)
{
    abr_value *kept = abr_build_slice(g, x, axis, back ? count : 0, x->shape.dims[axis] - count);
    return abr_with_zeros(g, kept, axis, count, back);
}

/* Each round doubles the run of elements that a place has summed. */
static abr_value *cumulative_sum(const abr_translation *t)
{
    abr_value *y = t->in[0];
    const abr_list given = abr_parameter_list(t, "axis", 1);
    if (given.count != 1)
        return abr_invalid(t, "its axis must be one number");
    const int axis = abr_axis(t, given.at[0], y->shape.rank);
    const int64_t size = y->shape.dims[axis];
    const bool back = abr_attribute_integer(t, "reverse", 0);
    if (size && abr_attribute_integer(t, "exclusive", 0))
        y = shifted(t->graph, y, axis, 1, back);
    for (int64_t run = 1; run < size; run *= 2)
        y = abr_build_binary(t->graph, ABR_FN_ADD, y, shifted(t->graph, y, axis, run, back));
    return y;
}

#define REDUCE_ATTRIBUTES "axes keepdims noop_with_empty_axes"

const abr_operator abr_norm_operators[] = {
    { "CumSum", 2, 2, 1, cumulative_sum, 0, "exclusive reverse" },
    { "GroupNormalization", 3, 3, 1, group_normalization, 0, "epsilon num_groups stash_type" },
    { "Hardmax", 1, 1, 1, like_softmax, HARDMAX, "axis" },
    { "InstanceNormalization", 3, 3, 1, group_normalization, 0, "epsilon" },
    { "LRN", 1, 1, 1, local_response_normalization, 0, "alpha beta bias size" },
    { "LogSoftmax", 1, 1, 1, like_softmax, LOG_SOFTMAX, "axis" },
    { "LpNormalization", 1, 1, 1, lp_normalization, 0, "axis p" },
    { "MeanVarianceNormalization", 1, 1, 1, mean_variance_normalization, 0, "axes" },
    { "ReduceL1", 1, 2, 1, reduce, L1, REDUCE_ATTRIBUTES },
    { "ReduceL2", 1, 2, 1, reduce, L2, REDUCE_ATTRIBUTES },
    { "ReduceLogSum", 1, 2, 1, reduce, LOG_SUM, REDUCE_ATTRIBUTES },
    { "ReduceLogSumExp", 1, 2, 1, reduce, LOG_SUM_EXP, REDUCE_ATTRIBUTES },
    { "ReduceSumSquare", 1, 2, 1, reduce, SUM_SQUARE, REDUCE_ATTRIBUTES },
    { 0 },
};
