#include "server/grpc/infer.h"

#include "inference.pb-c.h"
#include "server/common/status.h"

#include <inttypes.h>
#include <string.h>

enum { RAW_OUTPUT_CONTENTS = 6, STREAM_ERROR_MESSAGE = 1, STREAM_INFER_RESPONSE = 2 };

static void *keep(grpc_inference *self, void *memory)
{
    g_ptr_array_add(self->owned, memory);
    return memory;
}

static bool is(const Rpc__Parameter *parameter, const char *key)
{
    return strcmp(parameter->key, key) == 0;
}

static Rpc__InferParameter__ChoiceCase kind(const Rpc__Parameter *parameter)
{
    return parameter->value ? parameter->value->choice_case : RPC__INFER_PARAMETER__CHOICE__NOT_SET;
}

static bool read_number(const Rpc__Parameter *parameter, uint64_t *number, GError **error)
{
    if (kind(parameter) == RPC__INFER_PARAMETER__CHOICE_UINT64_PARAM)
        *number = parameter->value->uint64_param;
    else if (kind(parameter) == RPC__INFER_PARAMETER__CHOICE_INT64_PARAM && parameter->value->int64_param >= 0)
        *number = (uint64_t)parameter->value->int64_param;
    else
        return status_fail(error, STATUS_INVALID, "parameter '%s' must be an integer, not negative", parameter->key);
    return true;
}

static bool read_flag(const Rpc__Parameter *parameter, bool *flag, GError **error)
{
    if (kind(parameter) != RPC__INFER_PARAMETER__CHOICE_BOOL_PARAM)
        return status_fail(error, STATUS_INVALID, "parameter '%s' must be a bool", parameter->key);
    *flag = parameter->value->bool_param;
    return true;
}

static bool read_text(const Rpc__Parameter *parameter, const char **text, GError **error)
{
    if (kind(parameter) != RPC__INFER_PARAMETER__CHOICE_STRING_PARAM)
        return status_fail(error, STATUS_INVALID, "parameter '%s' must be a string", parameter->key);
    *text = parameter->value->string_param;
    return true;
}

static bool read_request_parameter(grpc_inference *self, const Rpc__Parameter *parameter, GError **error)
{
    infer_request *request = &self->request;
    if (is(parameter, "priority"))
        return read_number(parameter, &request->priority, error);
    if (is(parameter, "pts_ns"))
        return read_number(parameter, &request->pts_ns, error);
    if (is(parameter, "timeout"))
        return read_number(parameter, &request->timeout_us, error);
    if (is(parameter, "sequence_start"))
        return read_flag(parameter, &request->sequence_start, error);
    if (is(parameter, "sequence_end"))
        return read_flag(parameter, &request->sequence_end, error);
    if (is(parameter, "sequence_id")) {
        uint64_t number = 0;
        if (read_text(parameter, &request->sequence_id, NULL))
            return true;
        if (!read_number(parameter, &number, error))
            return false;
        request->sequence_id = keep(self, g_strdup_printf("%" PRIu64, number));
    }
    if (g_str_has_prefix(parameter->key, "triton_") && !is(parameter, "triton_enable_empty_final_response"))
        return status_fail(error, STATUS_INVALID, "parameter '%s' is reserved", parameter->key);
    return true;
}

/* `classification` is NULL for an input. */
static bool read_tensor_parameters(Rpc__Parameter *const *parameters, size_t count, infer_region *region,
                                   uint64_t *classification, GError **error)
{
    bool sized = false, ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        if (is(parameters[i], "shared_memory_region"))
            ok = read_text(parameters[i], &region->name, error);
        else if (is(parameters[i], "shared_memory_offset"))
            ok = read_number(parameters[i], &region->offset, error);
        else if (is(parameters[i], "shared_memory_byte_size"))
            ok = sized = read_number(parameters[i], &region->bytes, error);
        else if (classification && is(parameters[i], "classification"))
            ok = read_number(parameters[i], classification, error);
    }
    if (ok && sized != (region->name != NULL))
        return status_fail(error, STATUS_INVALID, "shared_memory_region and shared_memory_byte_size go together");
    return ok;
}

/* Packs 32-bit values into `size` bytes each, where they lie. */
static bool narrow(void *values, size_t count, size_t size, bool is_signed, GError **error)
{
    const int64_t span = (int64_t)1 << (8 * size), least = is_signed ? -span / 2 : 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, (char *)values + 4 * i, 4);
        const int64_t value = is_signed ? (int64_t)(int32_t)bits : (int64_t)bits;
        if (value < least || value >= least + span)
            return status_fail(error, STATUS_INVALID, "%" PRId64 " does not fit its datatype", value);
        bits = GUINT32_TO_LE(bits);
        memcpy((char *)values + size * i, &bits, size);
    }
    return true;
}

static void join_strings(grpc_inference *self, const Rpc__InferTensorContents *contents, infer_input *input)
{
    for (size_t i = 0; i < contents->n_bytes_contents; i++)
        input->bytes += 4 + contents->bytes_contents[i].len;
    uint8_t *at = keep(self, g_malloc(input->bytes));
    input->data = at;
    for (size_t i = 0; i < contents->n_bytes_contents; i++) {
        const ProtobufCBinaryData *element = &contents->bytes_contents[i];
        const uint32_t length = GUINT32_TO_LE((uint32_t)element->len);
        at = mempcpy(at, &length, 4);
        if (element->len)
            at = mempcpy(at, element->data, element->len);
    }
}

static size_t count_contents(const Rpc__InferTensorContents *c)
{
    return c ? c->n_bool_contents + c->n_int_contents + c->n_int64_contents + c->n_uint_contents +
                   c->n_uint64_contents + c->n_fp32_contents + c->n_fp64_contents + c->n_bytes_contents
             : 0;
}

static bool read_contents(grpc_inference *self, Rpc__InferTensorContents *c, infer_input *input, GError **error)
{
    const struct {
        const char *datatype;
        void *values;
        size_t count;
    } lists[] = {
        { "BOOL", c->bool_contents, c->n_bool_contents },       { "INT8", c->int_contents, c->n_int_contents },
        { "INT16", c->int_contents, c->n_int_contents },        { "INT32", c->int_contents, c->n_int_contents },
        { "INT64", c->int64_contents, c->n_int64_contents },    { "UINT8", c->uint_contents, c->n_uint_contents },
        { "UINT16", c->uint_contents, c->n_uint_contents },     { "UINT32", c->uint_contents, c->n_uint_contents },
        { "UINT64", c->uint64_contents, c->n_uint64_contents }, { "FP32", c->fp32_contents, c->n_fp32_contents },
        { "FP64", c->fp64_contents, c->n_fp64_contents },       { "BYTES", c->bytes_contents, c->n_bytes_contents },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (strcmp(lists[i].datatype, input->datatype) != 0)
            continue;
        if (lists[i].count != count_contents(c))
            return status_fail(error, STATUS_INVALID, "its contents are in the wrong list for %s", input->datatype);
        const size_t size = infer_datatype_size(input->datatype);
        if (size == 0) {
            join_strings(self, c, input);
            return true;
        }
        input->data = lists[i].values;
        input->bytes = lists[i].count * size;
        return size >= 4 || narrow(lists[i].values, lists[i].count, size, input->datatype[0] == 'I', error);
    }
    return status_fail(error, STATUS_INVALID, "datatype '%s' has no typed contents; use raw_input_contents",
                       input->datatype);
}

static bool read_input(grpc_inference *self, Rpc__Tensor *tensor, const GArray *raw, size_t *raw_used,
                       infer_input *input, GError **error)
{
    *input = (infer_input){ .name = tensor->name, .datatype = tensor->datatype, .rank = tensor->n_shape };
    for (size_t i = 0; i < MIN(input->rank, LIMIT_RANK); i++)
        input->shape[i] = tensor->shape[i];
    if (!read_tensor_parameters(tensor->parameters, tensor->n_parameters, &input->region, NULL, error))
        return false;
    if (count_contents(tensor->contents) > 0) {
        if (raw->len > 0 || input->region.name)
            return status_fail(error, STATUS_INVALID, "contents cannot be used with %s",
                               input->region.name ? "shared memory" : "raw_input_contents");
        return read_contents(self, tensor->contents, input, error);
    }
    if (input->region.name)
        return true;
    input->data = "";
    if (raw->len == 0)
        return true;
    if (*raw_used == raw->len)
        return status_fail(error, STATUS_INVALID, "raw_input_contents has no entry for it");
    const raw_tensor *found = &g_array_index(raw, raw_tensor, (*raw_used)++);
    input->data = found->data;
    input->bytes = found->bytes;
    return true;
}

bool grpc_inference_read(grpc_inference *self, message_decoder *source, GError **error)
{
    const Rpc__ModelInferRequest *message = (const Rpc__ModelInferRequest *)source->message;
    *self = (grpc_inference){ .id = message->id, .owned = g_ptr_array_new_with_free_func(g_free) };
    infer_input *inputs = keep(self, g_new0(infer_input, message->n_inputs));
    infer_output *outputs = keep(self, g_new0(infer_output, message->n_outputs));
    self->request = (infer_request){ .model = message->model_name,
                                     .version = message->model_version,
                                     .inputs = inputs,
                                     .input_count = message->n_inputs,
                                     .outputs = outputs,
                                     .output_count = message->n_outputs };
    for (size_t i = 0; i < message->n_parameters; i++)
        if (!read_request_parameter(self, message->parameters[i], error))
            return false;

    size_t raw_used = 0;
    for (size_t i = 0; i < message->n_inputs; i++) {
        if (!read_input(self, message->inputs[i], source->tensors, &raw_used, &inputs[i], error)) {
            g_prefix_error(error, "input '%s': ", message->inputs[i]->name);
            return false;
        }
    }
    if (raw_used != source->tensors->len)
        return status_fail(error, STATUS_INVALID, "raw_input_contents has %u entries for %zu inputs",
                           source->tensors->len, raw_used);

    for (size_t i = 0; i < message->n_outputs; i++) {
        const Rpc__RequestedOutput *output = message->outputs[i];
        outputs[i].name = output->name;
        if (!read_tensor_parameters(output->parameters, output->n_parameters, &outputs[i].region,
                                    &outputs[i].classification, error)) {
            g_prefix_error(error, "output '%s': ", output->name);
            return false;
        }
    }
    return true;
}

void grpc_inference_clear(grpc_inference *self)
{
    g_clear_pointer(&self->owned, g_ptr_array_unref);
}

static GPtrArray *new_pieces(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

/* A ModelInferResponse, all but its raw contents. */
static GBytes *describe(const infer_response *response, const char *id, bool streamed)
{
    Rpc__InferParameter yes = RPC__INFER_PARAMETER__INIT;
    yes.choice_case = RPC__INFER_PARAMETER__CHOICE_BOOL_PARAM;
    yes.bool_param = true;
    Rpc__Parameter final = RPC__PARAMETER__INIT, *parameters = &final;
    final.key = "triton_final_response";
    final.value = &yes;

    Rpc__Tensor *tensors = g_new(Rpc__Tensor, response->output_count);
    Rpc__Tensor **outputs = g_new(Rpc__Tensor *, response->output_count);
    for (size_t i = 0; i < response->output_count; i++) {
        outputs[i] = &tensors[i];
        rpc__tensor__init(&tensors[i]);
        tensors[i].name = (char *)response->outputs[i].name;
        tensors[i].datatype = (char *)response->outputs[i].datatype;
        tensors[i].n_shape = response->outputs[i].rank;
        tensors[i].shape = (int64_t *)response->outputs[i].shape;
    }
    Rpc__ModelInferResponse message = RPC__MODEL_INFER_RESPONSE__INIT;
    message.model_name = (char *)response->model;
    message.model_version = (char *)response->version;
    message.id = (char *)id;
    message.n_parameters = streamed;
    message.parameters = &parameters;
    message.n_outputs = response->output_count;
    message.outputs = outputs;
    GBytes *packed = wire_pack(&message.base);
    g_free(outputs);
    g_free(tensors);
    return packed;
}

static void wrap_for_stream(GPtrArray *pieces)
{
    size_t bytes = 0;
    for (guint i = 0; i < pieces->len; i++)
        bytes += g_bytes_get_size(pieces->pdata[i]);
    g_ptr_array_insert(pieces, 0, wire_field_head(STREAM_INFER_RESPONSE, bytes));
}

GPtrArray *grpc_inference_response(infer_response *response, const char *id, bool streamed)
{
    g_autoptr(GBytes) owner =
        g_bytes_new_with_free_func(response, sizeof *response, (GDestroyNotify)infer_response_free, response);
    GPtrArray *pieces = new_pieces();
    g_ptr_array_add(pieces, describe(response, id, streamed));
    /* One for every output, even in shared memory: Triton's C++ client indexes them unchecked. */
    for (size_t i = 0; i < response->output_count; i++) {
        const infer_tensor *tensor = &response->outputs[i];
        g_ptr_array_add(pieces, wire_field_head(RAW_OUTPUT_CONTENTS, tensor->bytes));
        if (tensor->bytes > 0)
            g_ptr_array_add(pieces, g_bytes_new_with_free_func(tensor->data, tensor->bytes,
                                                               (GDestroyNotify)g_bytes_unref, g_bytes_ref(owner)));
    }
    if (streamed)
        wrap_for_stream(pieces);
    return pieces;
}

GPtrArray *grpc_inference_failure(const char *message, const char *id)
{
    GPtrArray *pieces = new_pieces();
    g_ptr_array_add(pieces, describe(&(infer_response){ .model = "", .version = "" }, id, true));
    wrap_for_stream(pieces);
    char *text = g_utf8_make_valid(message, -1);
    g_ptr_array_add(pieces, wire_field_head(STREAM_ERROR_MESSAGE, strlen(text)));
    g_ptr_array_add(pieces, g_bytes_new_take(text, strlen(text)));
    return pieces;
}
