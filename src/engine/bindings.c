#include "engine/bindings.h"

#include "engine/model.h"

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

        free(binding);
    }
}

static abr_value *preprocess(const abr_plan_spec *spec, abr_graph *graph)
{
    return abr_input_build(&spec->model->input, graph, spec->key.height, spec->key.width);
}

static int64_t postprocess(const abr_plan_spec *spec, abr_graph *graph, abr_value *const *outputs)
{
    return abr_head_build(&spec->model->head, graph, outputs);
}

abr_plan_spec abr_model_spec(const abr_model *model, abr_plan_key key)
{
    const abr_head *head = &model->head;
    return (abr_plan_spec){ key,
                            model,
                            abr_input_shape(&model->input, key.height, key.width),
                            preprocess,
                            head->layout == ABR_LAYOUT_RAW ? NULL : postprocess,
                            head->boxes_output || head->scores_output ? 2 : 1,
                            head->has_class_column };
}

static bool plan(abr_model *model, abr_binding *binding)
{
    abr_graph *graph = &binding->graph;
    const abr_plan_spec spec = abr_model_spec(model, binding->key);
    if (!(binding->plan = model->backend->plan(model->program, &spec, graph)))
        return false;
    if (binding->key.inputs &&
        !(binding->key.inputs = abr_arena_copy(&graph->arena, binding->key.inputs,
                                               model->network.input_count * sizeof(abr_shape), &graph->error)))
        return false;

    size_t bytes = binding->plan->lane_bytes;
    for (size_t i = 0; i < graph->output_count; i++)
        bytes += abr_value_bytes(graph->outputs[i]) * binding->plan->samples;
    return bytes <= model->engine->memory_bytes ||
           abr_fail(&graph->error, ABR_NO_MEMORY, "a run needs %zu MB, and this process may use %zu", bytes >> 20,
                    model->engine->memory_bytes >> 20);
}

static abr_binding *make(abr_model *model, const abr_plan_key *key, abr_error *err)
{
    abr_binding *binding = malloc(sizeof *binding);
    if (!binding) {
        abr_no_memory(err);
        return NULL;
    }
    *binding = (abr_binding){ .references = 1, .key = *key };
    if (plan(model, binding))
        return binding;
    if (err)
        *err = binding->graph.error;
    abr_binding_unref(binding);
    return NULL;
}

static bool same_key(const abr_plan_key *a, const abr_plan_key *b, size_t input_count)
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

static abr_binding *find(abr_model *model, const abr_plan_key *key)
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

abr_binding *abr_model_bind(abr_model *model, const abr_plan_key *key, abr_error *err)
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
