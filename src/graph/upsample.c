/* The pass that moves a 1x1 convolution ahead of the upsampling in a detector's neck, where it has a quarter of the
 * pixels: conv(concat(up(a), b)) = up(conv(a)) + conv(b), each with its part of the weights. */
#include "graph/passes.h"

#include "graph/build.h"

static bool is_pointwise(const abr_node *node)
{
    for (int axis = 0; axis < 2 && node->primitive == ABR_CONV; axis++) {
        const abr_extent *e = &node->window[axis];
        if (e->size != 1 || e->stride != 1 || e->before || e->after)
            return false;
    }
    return node->primitive == ABR_CONV && node->groups == 1;
}

static bool is_upsampled(const abr_value *x)
{
    return abr_value_is(x, ABR_RESIZE) &&
           abr_shape_elements(&x->shape) >= 2 * abr_shape_elements(&x->producer->inputs[0]->shape);
}

/* The upsampled part is the concatenation's first, or else its last. */
static void split(abr_graph *graph, abr_node *conv, const abr_node *concat, bool first)
{
    const size_t others = concat->input_count - 1;
    const abr_node *resize = concat->inputs[first ? 0 : others]->producer;
    abr_node *const last = graph->last;
    graph->scope = conv->name;

    abr_value *small = resize->inputs[0], *rest = abr_build_concat(graph, concat->inputs + first, others, 1);
    abr_node early = *conv, late_resize = *resize;
    early.inputs = (abr_value *[ABR_PRODUCT_INPUTS]){ small, conv->inputs[ABR_IN_WEIGHTS] };
    early.first_channel += first ? 0 : rest->shape.dims[1];
    abr_shape shape = small->shape;
    shape.dims[1] = conv->output->shape.dims[1];
    late_resize.inputs = (abr_value *[]){ abr_graph_add(graph, early, ABR_FLOAT32, shape) };

    conv->inputs[ABR_IN_RESIDUAL] = abr_graph_add(graph, late_resize, ABR_FLOAT32, conv->output->shape);
    conv->inputs[ABR_IN_DATA] = rest;
    conv->first_channel += first ? small->shape.dims[1] : 0;
    for (abr_node *added; (added = last->next);) {
        abr_graph_unlink(graph, added);
        abr_graph_link(graph, added, conv);
    }
}

void abr_graph_delay_upsampling(abr_graph *graph)
{
    for (abr_node *node = graph->first; node && abr_graph_ok(graph); node = node->next) {
        if (!is_pointwise(node) || !abr_value_is(node->inputs[ABR_IN_DATA], ABR_CONCAT))
            continue;
        const abr_node *concat = node->inputs[ABR_IN_DATA]->producer;
        const bool first = is_upsampled(concat->inputs[0]);
        if (concat->axis == 1 && (first || is_upsampled(concat->inputs[concat->input_count - 1])))
            split(graph, node, concat, first);
    }
}
