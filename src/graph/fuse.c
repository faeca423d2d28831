/* The pass that folds biases, activations and residuals into the convolution or matrix product before them. */
#include "graph/passes.h"

enum { MAX_HOPS = 8 };

/* The product that computes `x`, if nothing else reads it. */
static abr_node *private_product(const abr_value *x)
{
    return x->uses == 1 && x->type == ABR_FLOAT32 && (abr_value_is(x, ABR_CONV) || abr_value_is(x, ABR_MATMUL))
               ? x->producer
               : NULL;
}

/* Detector heads reshape and join their convolutions first and activate last, which comes to the same. */
static bool can_activate(const abr_value *x, int hops)
{
    const abr_node *node = x->producer;
    if (private_product(x))
        return node->activation.kind == ABR_ACT_NONE;
    if (!hops || x->uses != 1 || !node || !abr_only_rearranges(node))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (!can_activate(node->inputs[i], hops - 1))
            return false;
    return true;
}

static void activate(const abr_value *x, abr_activation activation)
{
    abr_node *node = x->producer;
    if (private_product(x)) {
        node->activation = activation;
        node->residual_first = true;
        return;
    }
    for (size_t i = 0; i < node->input_count; i++)
        activate(node->inputs[i], activation);
}

/* `producer` now computes what `node` did, and takes its place, where all that either reads is ready. */
static void absorb(abr_graph *graph, abr_node *producer, abr_node *node)
{
    producer->output = node->output;
    producer->output->producer = producer;
    abr_graph_unlink(graph, producer);
    abr_graph_link(graph, producer, node);
    abr_graph_unlink(graph, node);
}

static bool is_bias_for(const abr_node *product, const abr_value *addend)
{
    const abr_shape *shape = &product->output->shape;
    const int back = product->primitive == ABR_CONV ? 3 : 1;
    const int64_t channels = shape->dims[shape->rank - back];
    return addend->data && addend->shape.rank >= back && addend->shape.dims[addend->shape.rank - back] == channels &&
           abr_shape_elements(&addend->shape) == channels && product->activation.kind == ABR_ACT_NONE;
}

static bool fuse_addend(abr_graph *graph, abr_node *add, int side)
{
    abr_node *product = private_product(add->inputs[side]);
    abr_value *addend = add->inputs[!side];
    if (!product || product->inputs[ABR_IN_RESIDUAL] || !abr_shape_equal(&product->output->shape, &add->output->shape))
        return false;
    if (is_bias_for(product, addend) && !product->inputs[ABR_IN_BIAS]) {
        product->inputs[ABR_IN_BIAS] = addend;
    } else if (abr_shape_equal(&addend->shape, &add->output->shape)) {
        product->inputs[ABR_IN_RESIDUAL] = addend;
        product->residual_first = false;
    } else {
        return false;
    }
    absorb(graph, product, add);
    return true;
}

void abr_graph_fuse(abr_graph *graph)
{
    abr_graph_prune(graph);
    for (abr_node *node = graph->first; node; node = node->next) {
        if (node->primitive == ABR_ACTIVATE && can_activate(node->inputs[0], MAX_HOPS)) {
            activate(node->inputs[0], node->activation);
            absorb(graph, node->inputs[0]->producer, node);
        } else if (node->primitive == ABR_BINARY && node->function == ABR_FN_ADD && !fuse_addend(graph, node, 0)) {
            fuse_addend(graph, node, 1);
        }
    }
    abr_graph_prune(graph);
}
