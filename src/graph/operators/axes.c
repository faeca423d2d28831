/* Operators that combine the elements along an axis. */
#include "graph/operators/operator.h"

static abr_shape without_axes(const abr_shape *shape, unsigned axes)
{
    abr_shape rest = { 0 };
    for (int i = 0; i < shape->rank; i++)
        if (!(axes >> i & 1))
            rest.dims[rest.rank++] = shape->dims[i];
    return rest;
}

static abr_value *drop_unless_kept(const abr_translation *t, abr_value *y, unsigned axes)
{
    return abr_attribute_integer(t, "keepdims", 1) ? y : abr_build_reshape(t->graph, y, without_axes(&y->shape, axes));
}

static abr_value *reduce(const abr_translation *t)
{
    abr_value *y = t->in[0];
    const int rank = y->shape.rank;
    const abr_list list = abr_parameter_list(t, "axes", 1);
    if (!list.count && abr_attribute_integer(t, "noop_with_empty_axes", 0))
        return y;
    const unsigned axes = list.count ? abr_axis_set(t, &list, rank) : (1u << rank) - 1;
    if (t->variant == ABR_FN_MEAN && y->type != ABR_FLOAT32 && (axes & (axes - 1)))
        return abr_unsupported(t, "it averages %s over several axes", abr_type_name(y->type));
    for (int axis = rank; axis--;)
        if (axes >> axis & 1)
            y = abr_build_reduce(t->graph, t->variant, y, axis);
    return drop_unless_kept(t, y, axes);
}

static abr_value *place_of_best(const abr_translation *t)
{
    const int axis = abr_axis(t, abr_attribute_integer(t, "axis", 0), t->in[0]->shape.rank);
    if (abr_attribute_integer(t, "select_last_index", 0))
        return abr_unsupported(t, "select_last_index is not supported");
    return drop_unless_kept(t, abr_build_top(t->graph, t->variant, t->in[0], axis, 1), 1u << axis);
}

static abr_value *top_k(const abr_translation *t)
{
    const int axis = abr_axis(t, abr_attribute_integer(t, "axis", -1), t->in[0]->shape.rank);
    const abr_list k = abr_parameter_list(t, "k", 1);
    if (k.count != 1)
        return abr_invalid(t, "k must be one number");
    const abr_function best = abr_attribute_integer(t, "largest", 1) ? ABR_FN_MAX : ABR_FN_MIN;
    t->out[1] = abr_build_top(t->graph, best, t->in[0], axis, k.at[0]);
    return abr_build_pick(t->graph, t->in[0], t->out[1], axis);
}

/* With the axes from `axis` on as one. */
static abr_value *flattened_from(abr_graph *g, abr_value *x, int axis)
{
    abr_shape shape = x->shape;
    shape.dims[axis] = abr_shape_product(&x->shape, axis, shape.rank);
    shape.rank = axis + 1;
    return abr_build_reshape(g, x, shape);
}

static abr_value *softmax(const abr_translation *t)
{
    abr_value *x = t->in[0];
    const bool flattens = t->opset < 13;
    const int axis = abr_axis(t, abr_attribute_integer(t, "axis", flattens ? 1 : -1), x->shape.rank);
    abr_value *y = abr_build_softmax(t->graph, flattens ? flattened_from(t->graph, x, axis) : x, axis);
    return abr_build_reshape(t->graph, y, x->shape);
}

static abr_value *layer_normalization(const abr_translation *t)
{
    abr_graph *g = t->graph;
    abr_build_needs_float(g, t->in[0]);
    const int axis = abr_axis(t, abr_attribute_integer(t, "axis", -1), t->in[0]->shape.rank);
    abr_value *y = flattened_from(g, t->in[0], axis);
    const abr_node node = { ABR_NORMALIZE, ABR_INPUTS(y), .axis = axis,
                            .epsilon = abr_attribute_real(t, "epsilon", 1e-5f) };
    y = abr_build_reshape(g, abr_graph_add(g, node, y->type, y->shape), t->in[0]->shape);
    y = abr_build_binary(g, ABR_FN_MUL, y, t->in[1]);
    return t->in[2] ? abr_build_binary(g, ABR_FN_ADD, y, t->in[2]) : y;
}

static abr_value *matmul(const abr_translation *t)
{
    /* A vector counts as a matrix of one row on the left, or one column on the right, which the result then lacks. */
    abr_value *a = t->in[0], *b = t->in[1];
    const bool row = a->shape.rank == 1, column = b->shape.rank == 1;
    a = row ? abr_build_reshape(t->graph, a, ABR_SHAPE(1, a->shape.dims[0])) : a;
    b = column ? abr_build_reshape(t->graph, b, ABR_SHAPE(b->shape.dims[0], 1)) : b;
    abr_value *y = abr_build_matmul(t->graph, a, b, false);
    const unsigned added = ((row ? 1u : 0) | (column ? 2u : 0)) << y->shape.rank >> 2;
    return abr_build_reshape(t->graph, y, without_axes(&y->shape, added));
}

static abr_value *scaled(const abr_translation *t, abr_value *x, const char *factor)
{
    return abr_build_binary(t->graph, ABR_FN_MUL, x,
                            abr_build_scalar(t->graph, x->type, abr_attribute_real(t, factor, 1)));
}

static abr_value *gemm(const abr_translation *t)
{
    if (t->in[0]->shape.rank != 2 || t->in[1]->shape.rank != 2)
        return t->opset < 29 ? abr_invalid(t, "its operands must be matrices")
                             : abr_unsupported(t, "its operands must be matrices");
    abr_value *a = abr_attribute_integer(t, "transA", 0) ? abr_build_swap(t->graph, t->in[0], 0, 1) : t->in[0];
    abr_value *y = scaled(t, abr_build_matmul(t->graph, a, t->in[1], abr_attribute_integer(t, "transB", 0)), "alpha");
    /* A beta of 0 leaves out even a bias that is not finite. */
    const bool biased = t->in[2] && abr_attribute_real(t, "beta", 1) != 0;
    return biased ? abr_build_binary(t->graph, ABR_FN_ADD, y, scaled(t, t->in[2], "beta")) : y;
}

#define REDUCE_ATTRIBUTES "axes keepdims noop_with_empty_axes"

const abr_operator abr_axis_operators[] = {
    { "ArgMax", 1, 1, 1, place_of_best, ABR_FN_MAX, "axis keepdims select_last_index" },
    { "ArgMin", 1, 1, 1, place_of_best, ABR_FN_MIN, "axis keepdims select_last_index" },
    { "Gemm", 2, 3, 1, gemm, 0, "alpha beta transA transB" },
    { "LayerNormalization", 2, 3, 1, layer_normalization, 0, "axis epsilon stash_type" },
    { "MatMul", 2, 2, 1, matmul, 0, "" },
    { "ReduceMax", 1, 2, 1, reduce, ABR_FN_MAX, REDUCE_ATTRIBUTES },
    { "ReduceMean", 1, 2, 1, reduce, ABR_FN_MEAN, REDUCE_ATTRIBUTES },
    { "ReduceMin", 1, 2, 1, reduce, ABR_FN_MIN, REDUCE_ATTRIBUTES },
    { "ReduceProd", 1, 2, 1, reduce, ABR_FN_MUL, REDUCE_ATTRIBUTES },
    { "ReduceSum", 1, 2, 1, reduce, ABR_FN_ADD, REDUCE_ATTRIBUTES },
    { "Softmax", 1, 1, 1, softmax, 0, "axis" },
    { "TopK", 1, 2, 2, top_k, 0, "axis k largest sorted" },
    { 0 },
};
