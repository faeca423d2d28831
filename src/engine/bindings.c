#include "engine/bindings.h"

#include "engine/model.h"
#include "engine/wrapping.h"
#include "graph/batch.h"
#include "graph/fuse.h"
#include "graph/upsample.h"

#include <stdlib.h>
#include <string.h>

void abr_bindings_init(abr_bindings *bindings)
{
    pthread_mutex_init(&bindings->lock, NULL);
    pthread_mutex_init(&bindings->planning, NULL);
}

void abr_bindings_free(abr_bindings *bindings)
{
    for (size_t i = 0; i < bindings->count; i++)
        abr_binding_unref(bindings->recent[i]);
    pthread_mutex_destroy(&bindings->lock);
    pthread_mutex_destroy(&bindings->planning);
}

void abr_binding_unref(abr_binding *binding)
{
    if (binding && atomic_fetch_sub(&binding->references, 1) == 1) {
        if (binding->plan && binding->plan->release)
            binding->plan->release(binding->plan);
        abr_graph_free(&binding->graph);
        abr_graph_free(&binding->before);
        abr_graph_free(&binding->after);
        free(binding);
    }
}

static void optimise(abr_graph *graph)
{
    abr_graph_delay_upsampling(graph);
    if (abr_graph_ok(graph))
        abr_graph_fuse(graph);
}

abr_value **abr_build_for_frames(const abr_model *model, abr_graph *graph, int height, int width)
{
    abr_value *input = abr_input_build(&model->input, graph, height, width);
    return abr_network_build(&model->network, graph, &input);
}

bool abr_build_inputs(const abr_network *network, abr_graph *graph, const abr_shape *shapes, int64_t samples)
{
    if (!(graph->inputs = abr_graph_alloc(graph, network->input_count, sizeof *graph->inputs)))
        return false;
    graph->input_count = network->input_count;
    for (size_t i = 0; shapes && i < network->input_count; i++) {
        abr_shape shape = shapes[i];
        shape.dims[0] /= samples;
        graph->inputs[i] = abr_graph_value(graph, network->inputs[i]->tensor.type, shape, NULL);
    }
    return true;
}

abr_value **abr_build_for_tensors(const abr_network *network, abr_graph *graph, const abr_shape *shapes,
                                  int64_t samples)
{
    return abr_build_inputs(network, graph, shapes, samples) ? abr_network_build(network, graph, graph->inputs) : NULL;
}

static void prepare_for_frames(const abr_model *model, abr_binding *binding)
{
    abr_graph *graph = &binding->graph;
    abr_value **outputs = abr_build_for_frames(model, graph, binding->key.height, binding->key.width);
    if (outputs && model->head.layout != ABR_LAYOUT_RAW)
        binding->anchors = abr_head_build(&model->head, graph, outputs);
    if (outputs && binding->key.raw_outputs)
        abr_network_set_outputs(&model->network, graph, outputs);
    optimise(graph);
}

void abr_prepare_for_tensors(const abr_network *network, abr_graph *graph, const abr_shape *shapes, int64_t samples)
{
    abr_value **outputs = abr_build_for_tensors(network, graph, shapes, samples);
    if (outputs)
        abr_network_set_outputs(network, graph, outputs);
    optimise(graph);
}

/* A loop over samples does the work of a batch in the cache and the memory of one. That holds while a sample outweighs
 * the weights, which a loop reads again for each. */
int64_t abr_split_batch(const abr_network *network, abr_graph *graph, const abr_shape *shapes)
{
    enum { LEAST_MULTIPLY_ADDS_PER_WEIGHT = 32, LEAST_MULTIPLY_ADDS = 1 << 20 };
    const int64_t samples = network->input_count && shapes[0].rank ? shapes[0].dims[0] : 0;
    for (size_t i = 0; i < network->input_count; i++)
        if (!shapes[i].rank || shapes[i].dims[0] != samples)
            return 1;
    if (samples < 2 || abr_graph_multiply_adds(graph) / samples <
                           LEAST_MULTIPLY_ADDS + LEAST_MULTIPLY_ADDS_PER_WEIGHT * network->parameters)
        return 1;
    abr_graph single = { 0 };
    abr_prepare_for_tensors(network, &single, shapes, samples);
    if (!abr_graph_ok(&single) || !abr_graph_is_batch_of(graph, &single, samples)) {
        abr_graph_free(&single);
        return 1;
    }
    abr_graph_free(graph);
    *graph = single;
    return samples;
}

static abr_plan *plan_natively(const abr_model *model, abr_binding *binding)
{
    abr_graph *graph = &binding->graph;
    if (!binding->key.inputs) {
        prepare_for_frames(model, binding);
    } else {
        abr_prepare_for_tensors(&model->network, graph, binding->key.inputs, 1);
        if (abr_graph_ok(graph) && !binding->key.holding)
            binding->samples = abr_split_batch(&model->network, graph, binding->key.inputs);
    }
    return abr_graph_ok(graph) ? model->backend->plan(model->program, graph, binding->key.holding) : NULL;
}

static bool plan(abr_model *model, abr_binding *binding)
{
    abr_graph *graph = &binding->graph;
    if (!(binding->plan = (model->provider ? abr_wrapping_plan : plan_natively)(model, binding)))
        return false;
    if (binding->key.inputs &&
        !(binding->key.inputs = abr_arena_copy(&graph->arena, binding->key.inputs,
                                               model->network.input_count * sizeof(abr_shape), &graph->error)))
        return false;

    size_t bytes = binding->plan->lane_bytes;
    for (size_t i = 0; i < graph->output_count; i++)
        bytes += abr_value_bytes(graph->outputs[i]) * binding->samples;
    return bytes <= model->engine->memory_bytes ||
           abr_fail(&graph->error, ABR_NO_MEMORY, "a run needs %zu MB, and this process may use %zu", bytes >> 20,
                    model->engine->memory_bytes >> 20);
}

static abr_binding *make(abr_model *model, const abr_binding_key *key, abr_error *err)
{
    abr_binding *binding = malloc(sizeof *binding);
    if (!binding) {
        abr_no_memory(err);
        return NULL;
    }
    *binding = (abr_binding){ .references = 1, .key = *key, .samples = 1 };
    if (plan(model, binding))
        return binding;
    if (err)
        *err = binding->graph.error;
    abr_binding_unref(binding);
    return NULL;
}

static bool same_key(const abr_binding_key *a, const abr_binding_key *b, size_t input_count)
{
    if (a->holding != b->holding)
        return false;
    if (!a->inputs || !b->inputs)
        return !a->inputs && !b->inputs && a->height == b->height && a->width == b->width &&
               a->raw_outputs == b->raw_outputs;
    for (size_t i = 0; i < input_count; i++)
        if (!abr_shape_equal(&a->inputs[i], &b->inputs[i]))
            return false;
    return true;
}

/* Puts `binding` first, in place of the entry at `index`, and takes a reference for the caller. */
static void bring_forward(abr_bindings *bindings, size_t index, abr_binding *binding)
{
    memmove(bindings->recent + 1, bindings->recent, index * sizeof binding);
    bindings->recent[0] = binding;
    binding->references++;
}

static abr_binding *find(abr_model *model, const abr_binding_key *key)
{
    abr_bindings *bindings = &model->bindings;
    abr_binding *found = NULL;
    pthread_mutex_lock(&bindings->lock);
    for (size_t i = 0; i < bindings->count && !found; i++)
        if (same_key(&bindings->recent[i]->key, key, model->network.input_count))
            bring_forward(bindings, i, found = bindings->recent[i]);
    pthread_mutex_unlock(&bindings->lock);
    return found;
}

static void keep(abr_bindings *bindings, abr_binding *binding)
{
    pthread_mutex_lock(&bindings->lock);
    abr_binding *oldest = bindings->count == ABR_KEPT_BINDINGS ? bindings->recent[--bindings->count] : NULL;
    bring_forward(bindings, bindings->count++, binding);
    pthread_mutex_unlock(&bindings->lock);
    abr_binding_unref(oldest);
}

abr_binding *abr_model_bind(abr_model *model, const abr_binding_key *key, abr_error *err)
{
    if (!model->program) {
        abr_error_set(err, ABR_BAD_ARGUMENT, "the model was loaded only to be described");
        return NULL;
    }
    abr_binding *binding = find(model, key);
    if (binding)
        return binding;
    pthread_mutex_lock(&model->bindings.planning);
    if (!(binding = find(model, key)) && (binding = make(model, key, err)))
        keep(&model->bindings, binding);
    pthread_mutex_unlock(&model->bindings.planning);
    return binding;
}
