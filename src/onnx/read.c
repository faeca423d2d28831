#include "onnx/read.h"

#include "onnx/nodes.h"
#include "onnx/outline.h"
#include "onnx/tensors.h"

#include <inttypes.h>

/* Before opset 7, broadcasting followed other rules. */
enum { OLDEST_OPSET = 7, MAX_FILE_BYTES = INT32_MAX };

static bool read_declaration(const abr_onnx_reader *r, const AbrOnnx__Declaration *from, abr_tensor *to)
{
    if (!abr_onnx_declaration(from, to, r->err))
        return false;
    abr_arena *arena = &r->network->arena;
    const char **names = NULL;
    for (int i = 0; i < to->rank; i++) {
        const char *name = from->type->tensor->shape->dims[i]->name;
        if (!name)
            continue;
        if (!names && !(to->dim_names = names = ABR_NEW(arena, const char *, to->rank, r->err)))
            return false;
        if (!(names[i] = abr_arena_text(arena, name, r->err)))
            return false;
    }
    return true;
}

static bool read_inputs(abr_onnx_reader *r, abr_scope *scope, const AbrOnnx__Graph *graph)
{
    abr_network *network = r->network;
    if (!(network->inputs = ABR_NEW(&network->arena, abr_symbol *, graph->n_inputs, r->err)))
        return false;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        abr_symbol *symbol = abr_onnx_symbol(r, scope, graph->inputs[i]->name);
        if (symbol && symbol->tensor.data) /* Older exporters list every initializer as an input too. */
            continue;
        if (!symbol || !abr_onnx_check_new(r, symbol))
            return false;
        if (!read_declaration(r, graph->inputs[i], &symbol->tensor))
            return abr_error_prefix(r->err, "input '%s'", symbol->tensor.name);
        if (!symbol->tensor.type)
            return abr_fail(r->err, ABR_BAD_MODEL, "input '%s' has no type", symbol->tensor.name);
        symbol->is_input = true;
        network->inputs[network->input_count++] = symbol;
    }
    return true;
}

static bool read_outputs(abr_onnx_reader *r, abr_scope *scope, const AbrOnnx__Graph *graph)
{
    abr_network *network = r->network;
    if (!graph->n_outputs)
        return abr_fail(r->err, ABR_BAD_MODEL, "the graph has no outputs");
    if (!(network->outputs = ABR_NEW(&network->arena, abr_symbol *, graph->n_outputs, r->err)) ||
        !(network->declared_outputs = ABR_NEW(&network->arena, abr_tensor, graph->n_outputs, r->err)))
        return false;
    network->output_count = graph->n_outputs;
    for (size_t i = 0; i < graph->n_outputs; i++) {
        abr_tensor *declared = &network->declared_outputs[i];
        if (!(network->outputs[i] = abr_onnx_symbol(r, scope, graph->outputs[i]->name)))
            return false;
        declared->name = network->outputs[i]->tensor.name;
        if (!read_declaration(r, graph->outputs[i], declared))
            return abr_error_prefix(r->err, "output '%s'", declared->name);
    }
    return true;
}

static int64_t default_opset(AbrOnnx__Opset *const *opsets, size_t count, int64_t opset)
{
    for (size_t i = 0; i < count; i++)
        if (abr_onnx_is_default_domain(opsets[i]->domain))
            opset = opsets[i]->version;
    return opset;
}

static bool read_header(const abr_onnx_reader *r, const AbrOnnx__Model *model)
{
    abr_network *network = r->network;
    if (!model->graph)
        return abr_fail(r->err, ABR_BAD_MODEL, "the file is not an ONNX model, or is truncated: it holds no graph");
    if (!model->n_opsets)
        return abr_fail(r->err, ABR_BAD_MODEL, "the file is truncated or is not an ONNX model: it names no opset");
    int64_t opset = OLDEST_OPSET;
    /* A function's operators must mean what the model's do, but a model of calls alone need not say what that is. */
    for (size_t i = 0; i < model->n_functions; i++)
        opset = default_opset(model->functions[i]->opsets, model->functions[i]->n_opsets, opset);
    opset = default_opset(model->opsets, model->n_opsets, opset);
    if (opset < OLDEST_OPSET || opset > INT16_MAX)
        return abr_fail(r->err, ABR_UNSUPPORTED,
                        "opset %" PRId64 " is not supported: export with an opset from %d to %d", opset, OLDEST_OPSET,
                        ABR_NEWEST_OPSET);
    network->opset = (int)opset;
    return true;
}

static bool keep_text(const abr_onnx_reader *r, const char **to, const char *text)
{
    return (*to = abr_arena_text(&r->network->arena, abr_onnx_text(text), r->err));
}

static bool read_metadata(const abr_onnx_reader *r, const AbrOnnx__Model *model)
{
    abr_network *network = r->network;
    if (!(network->metadata = ABR_NEW(&network->arena, abr_metadata, model->n_metadata, r->err)))
        return false;
    for (size_t i = 0; i < model->n_metadata; i++) {
        abr_metadata *entry = &network->metadata[network->metadata_count++];
        if (!keep_text(r, &entry->key, model->metadata[i]->key) ||
            !keep_text(r, &entry->value, model->metadata[i]->value))
            return false;
    }
    network->version = model->version;
    return keep_text(r, &network->producer, model->producer) && keep_text(r, &network->domain, model->domain) &&
           keep_text(r, &network->description, model->description) &&
           keep_text(r, &network->graph_name, model->graph->name) &&
           keep_text(r, &network->graph_description, model->graph->description);
}

static AbrOnnx__Model *parse(const abr_pages *file, abr_error *err)
{
    abr_pages outline = { 0 };
    size_t bytes;
    AbrOnnx__Model *model = NULL;
    if (!file->bytes)
        abr_error_set(err, ABR_BAD_MODEL, "the file is empty");
    else if (abr_onnx_outline(file, &outline, &bytes, err) &&
             !(model = abr_onnx__model__unpack(NULL, bytes, outline.data)))
        abr_error_set(err, ABR_BAD_MODEL, "the file is not an ONNX model, or is damaged");
    abr_pages_free(&outline);
    return model;
}

bool abr_onnx_read(abr_network *network, const char *path, abr_error *err)
{
    AbrOnnx__Model *model =
        abr_file_copy(&network->file, path, MAX_FILE_BYTES, err) ? parse(&network->file.pages, err) : NULL;
    if (!model)
        return false;
    abr_onnx_reader r = { network, model, { .network = network, .path = path }, .err = err };
    abr_scope scope = { 0 };
    const bool ok = abr_onnx_files_open(&r.files, model, err) && read_header(&r, model) && read_metadata(&r, model) &&
                    abr_onnx_read_initializers(&r, &scope, model->graph) && read_inputs(&r, &scope, model->graph) &&
                    abr_onnx_read_nodes(&r, &scope) && read_outputs(&r, &scope, model->graph);
    abr_scope_free(&scope);
    abr_onnx_files_close(&r.files);
    abr_onnx__model__free_unpacked(model, NULL);
    return ok && abr_network_prepare(network, err);
}
