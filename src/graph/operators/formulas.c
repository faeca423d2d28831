#include "graph/operators/formulas.h"

#include <inttypes.h>

enum { MAX_GRAPH_BYTES = 1 << 30 };

abr_value *abr_with_number(abr_graph *g, abr_function function, abr_value *x, double number)
{
    return abr_build_binary(g, function, x, abr_build_scalar(g, x->type, number));
}

abr_value *abr_clipped(abr_graph *g, abr_value *x, float low, float high)
{
    return abr_build_activate(g, x, (abr_activation){ ABR_ACT_CLIP, low, high });
}

abr_value *abr_counting(abr_graph *g, int64_t count, int64_t step, int rank)
{
    if (count < 0 || count > (MAX_GRAPH_BYTES - (int64_t)g->arena.bytes) / (int64_t)sizeof(int64_t))
        return abr_graph_fail(g, ABR_UNSUPPORTED, "its tables take the constants past the limit of %d MiB",
                              MAX_GRAPH_BYTES >> 20);
    int64_t *data = abr_graph_alloc(g, count, sizeof *data);
    for (int64_t i = 0; data && i < count; i++)
        data[i] = i * step;
    return abr_graph_value(g, ABR_INT64, (abr_shape){ rank, { count, 1, 1, 1, 1, 1, 1, 1 } }, data);
}

abr_value *abr_with_zeros(abr_graph *g, abr_value *x, int axis, int64_t count, bool after)
{
    abr_shape shape = x->shape;
    shape.dims[axis] = count;
    abr_value *zeros = abr_build_broadcast(g, abr_build_scalar(g, x->type, 0), shape);
    return abr_build_concat(g, (abr_value *[]){ after ? x : zeros, after ? zeros : x }, 2, axis);
}

abr_value *abr_reduced(abr_graph *g, abr_function function, abr_value *x, unsigned axes)
{
    for (int axis = x->shape.rank; axis--;)
        if (axes >> axis & 1)
            x = abr_build_reduce(g, function, x, axis);
    return x;
}

bool abr_needs_rank(const abr_translation *t, const abr_value *x, int least, int most)
{
    if (x->shape.rank < least)
        abr_invalid(t, "it needs at least %d axes, not size %s", least, abr_shape_text(&x->shape).text);
    else if (x->shape.rank > most)
        abr_unsupported(t, "it takes at most %d axes, not size %s", most, abr_shape_text(&x->shape).text);
    return abr_graph_ok(t->graph);
}

int64_t abr_axis_attribute(const abr_translation *t, const char *name, int parts, int part, int axis, int64_t least,
                           int64_t most)
{
    const int axes = t->in[0]->shape.rank - 2;
    const abr_list list = abr_parameter_list(t, name, -1);
    if (!list.given || axis < 2 - axes)
        return least;
    const int64_t value = list.at[part * axes + axis - (2 - axes)];
    if (list.count == parts * axes && value >= least && value <= most)
        return value;
    abr_invalid(t, "%s must be %d numbers from %" PRId64 " to %" PRId64, name, parts * axes, least, most);
    return least;
}
