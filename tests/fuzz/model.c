/* Any bytes are a model that loads and is planned, or an error. A small one is run as well. */
#include "fuzz.h"

#include "engine/model.h"

#include <abreast/abreast.h>

enum { MOST_BYTES = 1 << 18, MOST_STEPS = 1 << 22, MOST_INPUTS = 8, FREE_SIZE = 3 };

/* A few bytes may rightly ask for a gigabyte of constants, which would take minutes here. So memory runs out early,
 * which tries the paths of failure too. */
/* NOLINTBEGIN(clang-diagnostic-reserved-identifier) */
void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return size && count > MOST_BYTES / size ? NULL : __real_calloc(count, size);
}
/* NOLINTEND(clang-diagnostic-reserved-identifier) */

static bool is_small(const abr_graph *graph)
{
    uint64_t steps = 0;
    for (const abr_node *node = graph->first; node; node = node->next) {
        const int64_t taps = node->primitive == ABR_POOL ? node->window[0].size * node->window[1].size : 1;
        steps += abr_node_multiply_adds(node) + abr_value_bytes(node->output) * taps;
    }
    return steps <= MOST_STEPS;
}

static void run_if_small(abr_model *model)
{
    static const uint8_t zeros[MOST_BYTES];
    const size_t count = abr_model_describe(model)->input_count;
    abr_tensor tensors[MOST_INPUTS];
    const abr_tensor *inputs[MOST_INPUTS];
    abr_shape shapes[MOST_INPUTS];
    if (count > MOST_INPUTS)
        return;
    for (size_t i = 0; i < count; i++) {
        abr_tensor *tensor = &tensors[i];
        *tensor = *abr_model_input(model, i);
        tensor->data = zeros;
        tensor->rank = tensor->rank < 0 ? 1 : tensor->rank;
        for (int axis = 0; axis < tensor->rank; axis++)
            tensor->dims[axis] = tensor->dims[axis] < 0 ? FREE_SIZE : tensor->dims[axis];
        shapes[i] = abr_shape_of(inputs[i] = tensor);
        if (!abr_shape_is_valid(&shapes[i]) || abr_tensor_bytes(tensor) > sizeof zeros)
            return;
    }
    abr_error error;
    abr_compiled_graph *compiled = abr_model_compile(model, &(abr_plan_key){ .inputs = shapes }, &error);
    if (compiled && compiled->plan->samples == 1 && is_small(&compiled->graph))
        abr_result_unref(abr_model_run(
            model, &(abr_request){ sizeof(abr_request), .inputs = inputs, .input_count = count }, &error));
    abr_compiled_graph_unref(compiled);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static abr_engine *engine;
    if (!engine &&
        !(engine = abr_engine_create(&(abr_engine_options){ sizeof(abr_engine_options), .threads = 1 }, NULL)))
        abort();
    abr_error error = { 0 };
    abr_model *model = abr_model_load(engine, as_file("input.onnx", data, size),
                                      &(abr_model_options){ sizeof(abr_model_options), .backend = "native" }, &error);
    if (model)
        run_if_small(model);
    else if (!error.code || !*error.message)
        abort();
    abr_model_destroy(model);
    return 0;
}
