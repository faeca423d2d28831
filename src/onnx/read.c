#include "onnx/read.h"

#include "onnx/outline.h"
#include "onnx/tensors.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>

/* Before opset 7, broadcasting followed other rules. */
enum { OLDEST_OPSET = 7, MAX_FILE_BYTES = INT32_MAX };

typedef struct {
    abr_network *network;
    void *symbols; /* A search tree, by name. */
    abr_error *err;
} reader;

static const char *keep_text(const reader *r, const char *text)
{
    return abr_arena_text(&r->network->arena, abr_onnx_text(text), r->err);
}

static int compare_symbols(const void *a, const void *b)
{
    return strcmp(((const abr_symbol *)a)->tensor.name, ((const abr_symbol *)b)->tensor.name);
}

static abr_symbol *symbol_named(reader *r, const char *name)
{
    abr_symbol *const *found = tfind(&(abr_symbol){ .tensor.name = abr_onnx_text(name) }, &r->symbols, compare_symbols);
    if (found)
        return *found;
    abr_symbol *symbol = ABR_NEW(&r->network->arena, abr_symbol, 1, r->err);
    if (!symbol || !(symbol->tensor.name = keep_text(r, name)))
        return NULL;
    symbol->id = r->network->symbol_count++;
    return tsearch(symbol, &r->symbols, compare_symbols) || abr_no_memory(r->err) ? symbol : NULL;
}

static bool check_new(const reader *r, const abr_symbol *symbol)
{
    if (symbol->producer || symbol->is_input || symbol->tensor.data)
        return abr_fail(r->err, ABR_BAD_MODEL, "tensor '%s' is defined twice", symbol->tensor.name);
    return true;
}

static bool is_default_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

/* An empty name leaves an optional tensor out. */
static bool read_names(reader *r, char *const *names, size_t count, abr_symbol ***symbols, size_t *symbol_count)
{
    while (count && !*names[count - 1])
        count--;
    *symbol_count = count;
    if (!(*symbols = ABR_NEW(&r->network->arena, abr_symbol *, count, r->err)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (*names[i] && !((*symbols)[i] = symbol_named(r, names[i])))
            return false;
    return true;
}

static const char *read_type(const reader *r, const AbrOnnx__Node *node)
{
    const char *type = abr_onnx_text(node->type);
    if (is_default_domain(node->domain))
        return keep_text(r, type);
    char *full = ABR_NEW(&r->network->arena, char, strlen(node->domain) + strlen(type) + 2, r->err);
    if (full)
        stpcpy(stpcpy(stpcpy(full, node->domain), "."), type);
    return full;
}

static bool read_layer(reader *r, const AbrOnnx__Node *node, abr_layer *layer)
{
    const bool named = *abr_onnx_text(node->name) || !node->n_outputs;
    abr_attribute *attributes = ABR_NEW(&r->network->arena, abr_attribute, node->n_attributes, r->err);
    if (!attributes || !(layer->name = keep_text(r, named ? node->name : node->outputs[0])) ||
        !(layer->type = read_type(r, node)) ||
        !read_names(r, node->inputs, node->n_inputs, &layer->inputs, &layer->input_count) ||
        !read_names(r, node->outputs, node->n_outputs, &layer->outputs, &layer->output_count))
        return false;
    for (size_t i = 0; i < layer->output_count; i++) {
        if (!layer->outputs[i])
            continue;
        if (!check_new(r, layer->outputs[i]))
            return false;
        layer->outputs[i]->producer = layer;
    }
    layer->attributes = attributes;
    layer->attribute_count = node->n_attributes;
    for (size_t i = 0; i < node->n_attributes; i++)
        if (!abr_onnx_attribute(r->network, node->attributes[i], &attributes[i], r->err))
            return abr_error_prefix(r->err, "node '%s' (%s)", layer->name, layer->type);
    return true;
}

static bool read_layers(reader *r, const AbrOnnx__Graph *graph)
{
    abr_network *network = r->network;
    if (graph->n_nodes > ABR_MAX_LAYERS)
        return abr_fail(r->err, ABR_UNSUPPORTED, "the graph has %zu nodes; the limit is %d", graph->n_nodes,
                        ABR_MAX_LAYERS);
    abr_layer *layers = ABR_NEW(&network->arena, abr_layer, graph->n_nodes, r->err);
    if (!layers || !(network->layers = ABR_NEW(&network->arena, abr_layer *, graph->n_nodes, r->err)))
        return false;
    for (size_t i = 0; i < graph->n_nodes; i++)
        if (!read_layer(r, graph->nodes[i], network->layers[network->layer_count++] = &layers[i]))
            return false;
    return true;
}

static bool read_initializers(reader *r, const AbrOnnx__Graph *graph)
{
    for (size_t i = 0; i < graph->n_initializers; i++) {
        abr_symbol *symbol = symbol_named(r, graph->initializers[i]->name);
        if (!symbol || !check_new(r, symbol))
            return false;
        if (!abr_onnx_tensor(r->network, graph->initializers[i], &symbol->tensor, r->err))
            return abr_error_prefix(r->err, "tensor '%s'", symbol->tensor.name);
        r->network->parameters += abr_tensor_bytes(&symbol->tensor) / abr_type_size(symbol->tensor.type);
    }
    return true;
}

static bool read_inputs(reader *r, const AbrOnnx__Graph *graph)
{
    abr_network *network = r->network;
    if (!(network->inputs = ABR_NEW(&network->arena, abr_symbol *, graph->n_inputs, r->err)))
        return false;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        abr_symbol *symbol = symbol_named(r, graph->inputs[i]->name);
        if (symbol && symbol->tensor.data) /* Older exporters list every initializer as an input too. */
            continue;
        if (!symbol || !check_new(r, symbol))
            return false;
        if (!abr_onnx_declaration(graph->inputs[i], &symbol->tensor, r->err))
            return abr_error_prefix(r->err, "input '%s'", symbol->tensor.name);
        if (!symbol->tensor.type)
            return abr_fail(r->err, ABR_BAD_MODEL, "input '%s' has no type", symbol->tensor.name);
        symbol->is_input = true;
        network->inputs[network->input_count++] = symbol;
    }
    return true;
}

static bool read_outputs(reader *r, const AbrOnnx__Graph *graph)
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
        if (!(network->outputs[i] = symbol_named(r, graph->outputs[i]->name)))
            return false;
        declared->name = network->outputs[i]->tensor.name;
        if (!abr_onnx_declaration(graph->outputs[i], declared, r->err))
            return abr_error_prefix(r->err, "output '%s'", declared->name);
    }
    return true;
}

static bool read_header(const reader *r, const AbrOnnx__Model *model)
{
    abr_network *network = r->network;
    if (!model->graph)
        return abr_fail(r->err, ABR_BAD_MODEL, "the file is not an ONNX model, or is truncated: it holds no graph");
    if (!model->n_opsets)
        return abr_fail(r->err, ABR_BAD_MODEL, "the file is truncated or is not an ONNX model: it names no opset");
    int64_t opset = OLDEST_OPSET;
    for (size_t i = 0; i < model->n_opsets; i++)
        if (is_default_domain(model->opsets[i]->domain))
            opset = model->opsets[i]->version;
    if (opset < OLDEST_OPSET || opset > INT16_MAX)
        return abr_fail(r->err, ABR_UNSUPPORTED, "opset %" PRId64 " is not supported: export with opset %d or later",
                        opset, OLDEST_OPSET);
    network->opset = (int)opset;

    if (!(network->metadata = ABR_NEW(&network->arena, abr_metadata, model->n_metadata, r->err)))
        return false;
    for (size_t i = 0; i < model->n_metadata; i++) {
        abr_metadata *entry = &network->metadata[network->metadata_count++];
        if (!(entry->key = keep_text(r, model->metadata[i]->key)) ||
            !(entry->value = keep_text(r, model->metadata[i]->value)))
            return false;
    }
    return true;
}

static AbrOnnx__Model *parse(const abr_pages *file, abr_error *err)
{
    abr_pages outline = { 0 };
    size_t bytes;
    AbrOnnx__Model *model = NULL;
    if (!file->bytes)
        abr_error_set(err, ABR_BAD_MODEL, "the file is empty");
    else if (file->bytes > MAX_FILE_BYTES)
        abr_error_set(err, ABR_BAD_MODEL, "the file is not an ONNX model: those are smaller than 2 GiB");
    else if (abr_onnx_outline(file, &outline, &bytes, err) &&
             !(model = abr_onnx__model__unpack(NULL, bytes, outline.data)))
        abr_error_set(err, ABR_BAD_MODEL, "the file is not an ONNX model, or is damaged");
    abr_pages_free(&outline);
    return model;
}

bool abr_onnx_read(abr_network *network, const char *path, abr_error *err)
{
    AbrOnnx__Model *model = abr_pages_map(&network->file, path, err) ? parse(&network->file, err) : NULL;
    if (!model)
        return false;
    reader r = { .network = network, .err = err };
    const bool ok = read_header(&r, model) && read_initializers(&r, model->graph) && read_inputs(&r, model->graph) &&
                    read_layers(&r, model->graph) && read_outputs(&r, model->graph);
    tdestroy(r.symbols, abr_arena_keep);
    abr_onnx__model__free_unpacked(model, NULL);
    return ok && abr_network_prepare(network, err);
}
