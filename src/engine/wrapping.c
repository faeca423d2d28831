#include "engine/wrapping.h"

#include "backend/ort/ort.h"
#include "base/numbers.h"
#include "graph/batch.h"
#include "graph/build.h"

/* A model that chooses its own boxes may give any number up to this. */
enum { MOST_RAGGED_ROWS = 10000 };

abr_tensor *abr_wrapping_try(const abr_model *model, abr_graph *graph, int height, int width)
{
    const abr_shape shape = abr_input_shape(&model->input, height, width);
    abr_graph_value(graph, model->input.type, shape, NULL); /* Which checks its size. */
    abr_tensor *outputs = abr_graph_alloc(graph, model->network.output_count, sizeof *outputs);
    if (!outputs || abr_ort_try(model->program, &shape, outputs, &graph->error))
        return outputs;
    abr_error_prepend(&graph->error, "a blank picture of %dx%d", height, width);
    return NULL;
}

/* Values that nothing produces, of the same types and shapes. */
static abr_value **outline(abr_graph *graph, abr_value *const *values, size_t count)
{
    abr_value **copies = abr_graph_alloc(graph, count, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = abr_graph_value(graph, values[i]->type, values[i]->shape, NULL);
    return copies;
}

/* Each size is proved by itself, since a graph may keep two samples apart and yet mix three. */
static int most_stacked(const abr_network *network, const abr_graph *single, abr_graph *scratch)
{
    abr_shape *shapes = abr_graph_alloc(scratch, network->input_count, sizeof *shapes);
    bool apart = shapes && network->input_count;
    for (size_t i = 0; apart && i < network->input_count; i++)
        apart = single->inputs[i]->shape.rank && network->inputs[i]->tensor.dims[0] < 0;
    int most = 1;
    while (apart && most < ABR_ORT_MOST_BATCH) {
        for (size_t i = 0; i < network->input_count; i++) {
            shapes[i] = single->inputs[i]->shape;
            shapes[i].dims[0] *= most + 1;
        }
        abr_graph whole = { 0 };
        abr_prepare_for_tensors(network, &whole, shapes, 1);
        apart = abr_graph_ok(&whole) && abr_graph_is_batch_of(&whole, single, most + 1);
        most += apart;
        abr_graph_free(&whole);
    }
    return most;
}

/* If Abreast can build the model, that gives the outputs' shapes and the cost, and shows whether samples stay apart.
 * Returns whether it can. */
static bool look_inside(const abr_model *model, abr_binding *binding, const abr_shape *shapes, bool gives_outputs,
                        abr_surroundings *around)
{
    abr_graph *ends = &binding->graph, inside = { 0 };
    if (model->opaque)
        return false;
    abr_prepare_for_tensors(&model->network, &inside, shapes, 1);
    const bool built = abr_graph_ok(&inside);
    if (built && binding->key.inputs && !model->provider->on_gpu)
        binding->samples = abr_split_batch(&model->network, &inside, shapes);
    if (built && binding->samples == 1 && (binding->key.inputs || model->input.batch == 1))
        around->most_batch = most_stacked(&model->network, &inside, ends);
    if (built && gives_outputs)
        ends->outputs = outline(ends, inside.outputs, ends->output_count = inside.output_count);
    around->multiply_adds = built ? abr_graph_multiply_adds(&inside) : 0;
    abr_graph_free(&inside);
    return built;
}

static void surround_tensors(const abr_model *model, abr_binding *binding, abr_surroundings *around)
{
    abr_graph *ends = &binding->graph;
    binding->open_outputs = !look_inside(model, binding, binding->key.inputs, true, around);
    abr_build_inputs(&model->network, ends, binding->key.inputs, binding->samples);
}

static void build_before(const abr_model *model, const abr_binding_key *key, abr_graph *graph)
{
    abr_value *input = abr_input_build(&model->input, graph, key->height, key->width);
    if ((graph->outputs = abr_graph_alloc(graph, 1, sizeof *graph->outputs)))
        graph->outputs[graph->output_count++] = abr_build_cast(graph, input, model->input.type);
}

/* Returns the number of anchors. */
static int64_t build_after(const abr_head *head, const abr_tensor *seen, bool ragged, abr_graph *graph)
{
    abr_value *wide[ABR_ORT_MOST_READ];
    graph->input_count = head->boxes_output || head->scores_output ? 2 : 1;
    if (!(graph->inputs = abr_graph_alloc(graph, graph->input_count, sizeof *graph->inputs)))
        return 0;
    for (size_t i = 0; i < graph->input_count; i++) {
        const int64_t *dims = seen[i].dims;
        const abr_shape shape =
            ragged ? ABR_SHAPE(1, abr_max(dims[1], MOST_RAGGED_ROWS), dims[2]) : abr_shape_of(&seen[i]);
        graph->inputs[i] = abr_graph_value(graph, seen[i].type, shape, NULL);
        wide[i] = abr_build_cast(graph, graph->inputs[i], ABR_FLOAT32);
    }
    const int64_t anchors = abr_head_build(head, graph, wide);
    if (abr_graph_ok(graph))
        abr_graph_prune(graph);
    return anchors;
}

static void surround_frames(const abr_model *model, abr_binding *binding, abr_surroundings *around)
{
    const abr_binding_key *key = &binding->key;
    const abr_layout layout = model->head.layout;
    const abr_shape shape = abr_input_shape(&model->input, key->height, key->width);
    const bool built = look_inside(model, binding, &shape, key->raw_outputs, around);
    binding->open_outputs = key->raw_outputs && !built;
    build_before(model, key, around->before = &binding->before);
    /* The trial also lets the provider prepare for this size before a frame is waiting. */
    const abr_tensor *seen =
        layout == ABR_LAYOUT_RAW ? NULL : abr_wrapping_try(model, &binding->graph, key->height, key->width);
    around->ragged = !built && model->head.has_class_column;
    if (seen)
        binding->anchors = build_after(&model->head, seen, around->ragged, around->after = &binding->after);
}

abr_plan *abr_wrapping_plan(const abr_model *model, abr_binding *binding)
{
    abr_surroundings around = { &binding->graph, .most_batch = 1 };
    (binding->key.inputs ? surround_tensors : surround_frames)(model, binding, &around);
    return abr_graph_ok(&binding->graph) ? abr_ort_plan(model->program, &around) : NULL;
}
