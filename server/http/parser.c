#include "server/http/parser.h"

#include "server/common/status.h"
#include "server/http/elements.h"
#include "server/http/json_body.h"

#include <string.h>

#define ALIGNMENT 16
#define NOT_BINARY UINT64_MAX

typedef struct {
    size_t offset; /* In `tensors`. */
    bool binary;
} placement;

struct infer_parser {
    size_t json_bytes, body_bytes;
    buffer text, tensors;
    json_body header;
    infer_request request;
    infer_input *inputs;
    infer_output *outputs;
    placement *places;
    size_t next, missing_bytes; /* The input after the one that is arriving, and the bytes that that one lacks. */
    char sequence[24];
    response_options options;
};

infer_parser *parser_new(budget *memory, size_t json_bytes, size_t body_bytes)
{
    infer_parser *self = g_new(infer_parser, 1);
    *self = (infer_parser){ json_bytes, body_bytes, .text.budget = memory, .tensors.budget = memory };
    return self;
}

void response_options_clear(response_options *options)
{
    g_clear_pointer(&options->id, g_free);
    g_clear_pointer(&options->binary_outputs, g_array_unref);
}

void parser_free(infer_parser *self)
{
    if (!self)
        return;
    buffer_clear(&self->text);
    buffer_clear(&self->tensors);
    json_body_clear(&self->header);
    response_options_clear(&self->options);
    g_free(self->inputs);
    g_free(self->outputs);
    g_free(self->places);
    g_free(self);
}

static bool place_next(infer_parser *self, placement *place, GError **error)
{
    if (!buffer_extend(&self->tensors, -self->tensors.size % ALIGNMENT, error))
        return false;
    place->offset = self->tensors.size;
    return true;
}

static bool require(const void *value, const char *key, GError **error)
{
    return value || status_fail(error, STATUS_INVALID, "'%s' is missing", key);
}

static bool read_region(const json_t *parameters, infer_region *region, GError **error)
{
    return member_text(parameters, "shared_memory_region", &region->name, error) &&
           member_count(parameters, "shared_memory_offset", &region->offset, error) &&
           member_count(parameters, "shared_memory_byte_size", &region->bytes, error);
}

static bool read_shape(const json_t *entry, infer_input *input, GError **error)
{
    json_t *shape = NULL;
    if (!member_of_type(entry, "shape", JSON_ARRAY, &shape, error) || !require(shape, "shape", error))
        return false;
    input->rank = json_array_size(shape);
    for (size_t i = 0; i < MIN(input->rank, LIMIT_RANK); i++) {
        if (!json_is_integer(json_array_get(shape, i)))
            return status_fail(error, STATUS_INVALID, "'shape' must hold whole numbers");
        input->shape[i] = json_integer_value(json_array_get(shape, i));
    }
    return true;
}

static bool read_input(infer_parser *self, json_t *entry, size_t index, GError **error)
{
    infer_input *input = &self->inputs[index];
    placement *place = &self->places[index];
    json_t *parameters = NULL, *data = NULL;
    uint64_t binary_bytes = NOT_BINARY;
    if (!member_text(entry, "name", &input->name, error) || !require(input->name, "name", error) ||
        !member_text(entry, "datatype", &input->datatype, error) || !require(input->datatype, "datatype", error) ||
        !read_shape(entry, input, error) || !member_of_type(entry, "data", JSON_ARRAY, &data, error) ||
        !member_of_type(entry, "parameters", JSON_OBJECT, &parameters, error) ||
        !member_count(parameters, "binary_data_size", &binary_bytes, error) ||
        !read_region(parameters, &input->region, error))
        return false;
    place->binary = binary_bytes != NOT_BINARY;
    if ((data != NULL) + place->binary + (input->region.name != NULL) != 1)
        return status_fail(error, STATUS_INVALID, "give one of 'data', 'binary_data_size' and 'shared_memory_region'");
    if (place->binary)
        input->bytes = binary_bytes;
    if (!data)
        return true;
    if (!place_next(self, place, error) || !elements_read(data, input->datatype, &self->tensors, error))
        return false;
    input->bytes = self->tensors.size - place->offset;
    json_object_del(entry, "data");
    return true;
}

static bool read_output(infer_parser *self, json_t *entry, size_t index, GError **error)
{
    infer_output *output = &self->outputs[index];
    json_t *parameters = NULL;
    bool binary = false;
    if (!member_text(entry, "name", &output->name, error) || !require(output->name, "name", error) ||
        !member_of_type(entry, "parameters", JSON_OBJECT, &parameters, error) ||
        !member_flag(parameters, "binary_data", &binary, error) ||
        !member_count(parameters, "classification", &output->classification, error) ||
        !read_region(parameters, &output->region, error))
        return false;
    g_array_append_val(self->options.binary_outputs, binary);
    return !binary || !output->region.name ||
           status_fail(error, STATUS_INVALID, "it cannot be both binary data and in shared memory");
}

static bool read_each(infer_parser *self, const char *key, const json_t *list,
                      bool (*read)(infer_parser *, json_t *, size_t, GError **), GError **error)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!read(self, json_array_get(list, i), i, error)) {
            g_prefix_error(error, "%s[%zu]: ", key, i);
            return false;
        }
    }
    return true;
}

static bool read_sequence(infer_parser *self, const json_t *parameters, GError **error)
{
    infer_request *request = &self->request;
    request->sequence_id = json_string_value(json_object_get(parameters, "sequence_id"));
    if (!request->sequence_id) {
        uint64_t number = 0;
        if (!member_count(parameters, "sequence_id", &number, error))
            return false;
        g_snprintf(self->sequence, sizeof self->sequence, "%" G_GUINT64_FORMAT, number);
        request->sequence_id = self->sequence;
    }
    return member_flag(parameters, "sequence_start", &request->sequence_start, error) &&
           member_flag(parameters, "sequence_end", &request->sequence_end, error);
}

static bool read_parameters(infer_parser *self, json_t *parameters, GError **error)
{
    for (void *item = json_object_iter(parameters); item; item = json_object_iter_next(parameters, item))
        if (g_str_has_prefix(json_object_iter_key(item), "triton_"))
            return status_fail(error, STATUS_INVALID, "parameters that start with 'triton_' are reserved");
    return member_count(parameters, "priority", &self->request.priority, error) &&
           member_count(parameters, "pts_ns", &self->request.pts_ns, error) &&
           member_count(parameters, "timeout", &self->request.timeout_us, error) &&
           member_flag(parameters, "binary_data_output", &self->options.binary, error) &&
           read_sequence(self, parameters, error);
}

static void make_room(infer_parser *self, size_t inputs, size_t outputs)
{
    self->request.input_count = inputs;
    self->request.inputs = self->inputs = g_new0(infer_input, inputs);
    self->places = g_new0(placement, inputs);
    self->request.output_count = outputs;
    self->request.outputs = self->outputs = g_new0(infer_output, outputs);
    self->options.binary_outputs = g_array_new(FALSE, FALSE, sizeof(bool));
}

static bool read_header(infer_parser *self, GError **error)
{
    if (!json_body_parse(&self->header, &self->text, error))
        return false;
    buffer_clear(&self->text);
    const json_t *root = self->header.root;
    json_t *inputs = NULL, *outputs = NULL, *parameters = NULL;
    const char *id = NULL;
    if (!member_of_type(root, "inputs", JSON_ARRAY, &inputs, error) || !require(inputs, "inputs", error) ||
        !member_of_type(root, "outputs", JSON_ARRAY, &outputs, error) || !member_text(root, "id", &id, error) ||
        !member_of_type(root, "parameters", JSON_OBJECT, &parameters, error))
        return false;
    if (MAX(json_array_size(inputs), json_array_size(outputs)) > LIMIT_TENSORS)
        return status_fail(error, STATUS_INVALID, "a request may name at most %d inputs or outputs", LIMIT_TENSORS);
    self->options.id = id && *id ? g_strdup(id) : NULL;
    make_room(self, json_array_size(inputs), json_array_size(outputs));
    return read_parameters(self, parameters, error) && read_each(self, "inputs", inputs, read_input, error) &&
           read_each(self, "outputs", outputs, read_output, error);
}

static bool start_raw(infer_parser *self, GError **error)
{
    make_room(self, 1, 0);
    self->options.binary = true;
    self->next = 1;
    self->missing_bytes = SIZE_MAX;
    return buffer_reserve(&self->tensors, self->body_bytes, error);
}

static bool start_tensors(infer_parser *self, GError **error)
{
    if (self->json_bytes == 0)
        return start_raw(self, error);
    const size_t binary_bytes = self->body_bytes - MIN(self->json_bytes, self->body_bytes);
    return read_header(self, error) &&
           buffer_reserve(&self->tensors, self->tensors.size + self->request.input_count * ALIGNMENT + binary_bytes,
                          error);
}

/* Moves on to the next input that still lacks bytes, if there is one. */
static bool seek_incomplete_input(infer_parser *self, GError **error)
{
    for (; !self->missing_bytes && self->next < self->request.input_count; self->next++) {
        if (!self->places[self->next].binary)
            continue;
        if (!place_next(self, &self->places[self->next], error))
            return false;
        self->missing_bytes = self->inputs[self->next].bytes;
    }
    return true;
}

bool parser_feed(infer_parser *self, const char *data, size_t bytes, GError **error)
{
    if (!self->options.binary_outputs) {
        const size_t part = MIN(bytes, self->json_bytes - self->text.size);
        if (!buffer_reserve(&self->text, MIN(self->json_bytes, self->body_bytes), error) ||
            !buffer_append(&self->text, data, part, error))
            return false;
        if (part == bytes)
            return true;
        data += part;
        bytes -= part;
        if (!start_tensors(self, error))
            return false;
    }
    while (bytes > 0) {
        if (!seek_incomplete_input(self, error))
            return false;
        if (!self->missing_bytes)
            return status_fail(error, STATUS_INVALID, "the body has more bytes than its inputs' binary_data_size");
        const size_t part = MIN(bytes, self->missing_bytes);
        if (!buffer_append(&self->tensors, data, part, error))
            return false;
        self->missing_bytes -= part;
        data += part;
        bytes -= part;
    }
    return true;
}

bool parser_finish(infer_parser *self, GError **error)
{
    if (!self->options.binary_outputs) {
        if (self->json_bytes != PARSER_ALL_JSON && self->text.size < self->json_bytes)
            return status_fail(error, STATUS_INVALID, "the body is shorter than Inference-Header-Content-Length");
        if (!start_tensors(self, error))
            return false;
    }
    if (self->json_bytes == 0)
        self->inputs[0].bytes = self->tensors.size;
    else if (!seek_incomplete_input(self, error))
        return false;
    else if (self->missing_bytes)
        return status_fail(error, STATUS_INVALID, "the body lacks %zu bytes of the binary_data_size of input '%.255s'",
                           self->missing_bytes, self->inputs[self->next - 1].name);
    for (size_t i = 0; i < self->request.input_count; i++)
        if (!self->inputs[i].region.name)
            self->inputs[i].data = self->tensors.data + self->places[i].offset;
    return true;
}

bool parser_describe_raw(infer_parser *self, const model_config *config, GError **error)
{
    if (config->input_count != 1)
        return status_fail(error, STATUS_INVALID, "a body without JSON needs a model with one input");
    infer_input *input = &self->inputs[0];
    input->name = config->inputs->name;
    input->datatype = config->inputs->datatype;
    input->rank = config->inputs->rank;
    memcpy(input->shape, config->inputs->dims, sizeof config->inputs->dims);
    size_t elements = input->bytes / infer_datatype_size(input->datatype);
    int64_t *open = NULL;
    for (size_t i = 0; i < input->rank; i++) {
        if (config->max_batch_size && i == 0)
            input->shape[i] = 1;
        else if (input->shape[i] >= 0)
            elements /= (size_t)MAX(input->shape[i], 1);
        else if (open)
            return status_fail(error, STATUS_INVALID, "a body without JSON needs an input with at most one free size");
        else
            open = &input->shape[i];
    }
    if (open)
        *open = (int64_t)elements;
    return true;
}

infer_request *parser_request(infer_parser *self, response_options *options)
{
    *options = self->options;
    self->options = (response_options){ 0 };
    return &self->request;
}
