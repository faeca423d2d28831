/* Error messages keep Triton's wording where clients match on it. */
#include "server/core/validation.h"

#include "server/common/status.h"

const char *const picture_output_names[PICTURE_OUTPUTS] = { "boxes", "scores", "classes", "labels",
                                                            "work",  "tracks", "line" };

static bool check_name(const char *name, const char *what, GError **error)
{
    return (name && strlen(name) <= LIMIT_NAME_BYTES) ||
           status_fail(error, STATUS_INVALID, "%s is missing, or longer than %d bytes", what, LIMIT_NAME_BYTES);
}

static const config_tensor *find_spec(const config_tensor *specs, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (g_str_equal(specs[i].name, name))
            return &specs[i];
    return NULL;
}

static bool find_range(const validated_request *self, infer_region region, region_range **range, GError **error)
{
    return !region.name ||
           (check_name(region.name, "a region's name", error) &&
            (*range = regions_find(self->version->runtime->regions, region.name, region.offset, region.bytes, error)));
}

static uint64_t bytes_of(const infer_input *input)
{
    return input->region.name ? input->region.bytes : input->bytes;
}

static bool check_shape(validated_request *self, const config_tensor *spec, const infer_input *input, GError **error)
{
    const model_config *config = self->version->config;
    bool fits = input->rank == (size_t)spec->rank;
    for (int i = 0; fits && i < spec->rank; i++)
        fits = input->shape[i] >= 0 && (spec->dims[i] < 0 || spec->dims[i] == input->shape[i]);
    if (!fits) {
        g_autofree char *wanted = shape_text(spec->rank, spec->dims), *got = shape_text((int)input->rank, input->shape);
        return status_fail(error, STATUS_INVALID, "unexpected shape for input '%s' for model '%s'. Expected %s, got %s",
                           spec->name, config->name, wanted, got);
    }
    if (!config->max_batch_size)
        return true;
    if (input->shape[0] < 1 || input->shape[0] > config->max_batch_size)
        return status_fail(error, STATUS_INVALID, "inference request batch-size must be <= %d for '%s', and at least 1",
                           config->max_batch_size, config->name);
    if (self->samples && self->samples != input->shape[0])
        return status_fail(error, STATUS_INVALID, "input '%s' batch size does not match other inputs for '%s'",
                           spec->name, config->name);
    self->samples = input->shape[0];
    return true;
}

static bool check_tensor(validated_request *self, const config_tensor *spec, const infer_input *input, GError **error)
{
    const char *model = self->version->config->name;
    if (!g_str_equal(input->datatype, spec->datatype))
        return status_fail(error, STATUS_INVALID, "inference input '%s' data-type is '%s', but model '%s' expects '%s'",
                           spec->name, input->datatype, model, spec->datatype);
    if (!check_shape(self, spec, input, error))
        return false;
    /* The other sizes of an empty tensor are multiplied too, by a reshape. */
    uint64_t bytes = abr_type_size(spec->type);
    bool empty = false;
    for (int i = 0; i < spec->rank; i++) {
        empty |= !input->shape[i];
        if (!g_uint64_checked_mul(&bytes, bytes, MAX(input->shape[i], 1)) || bytes > G_MAXINT64)
            return status_fail(error, STATUS_INVALID, "the shape of input '%s' overflows a size", spec->name);
    }
    bytes = empty ? 0 : bytes;
    return bytes == bytes_of(input) ||
           status_fail(error, STATUS_INVALID,
                       "input byte size mismatch for input '%s' for model '%s'. Expected %" G_GUINT64_FORMAT
                       ", got %" G_GUINT64_FORMAT,
                       spec->name, model, bytes, bytes_of(input));
}

static bool check_picture(const validated_request *self, const infer_input *input, GError **error)
{
    const abr_model_info *info = abr_model_describe(self->version->model);
    if (info->frame_problem || info->layout == ABR_LAYOUT_RAW)
        return status_fail(error, STATUS_INVALID, "model '%s' finds no objects in pictures: %s",
                           self->version->config->name,
                           info->frame_problem ? info->frame_problem : "its layout is raw");
    return picture_check(self->picture, input, bytes_of(input), error);
}

static bool validate_input(validated_request *self, const infer_input *input, GError **error)
{
    const model_config *config = self->version->config;
    const config_tensor *spec = find_spec(config->inputs, config->input_count, input->name);
    if (!spec && !self->picture)
        return status_fail(error, STATUS_INVALID, "unexpected inference input '%s' for model '%s'", input->name,
                           config->name);
    validated_input *validated = &self->inputs[spec ? spec - config->inputs : 0];
    if (validated->spec)
        return status_fail(error, STATUS_INVALID, "input '%s' already exists in request", input->name);
    if (!(spec ? check_tensor(self, spec, input, error) : check_picture(self, input, error)))
        return false;
    if (input->region.name && input->region.bytes > LIMIT_HELD_BYTES)
        return status_fail(error, STATUS_INVALID, "input '%s' is larger than %u bytes", input->name, LIMIT_HELD_BYTES);
    validated->spec = spec;
    validated->given = (infer_input){ .datatype = spec                                    ? spec->datatype
                                                  : g_str_equal(input->datatype, "BYTES") ? "BYTES"
                                                                                          : "UINT8",
                                      .rank = input->rank,
                                      .data = input->data,
                                      .bytes = bytes_of(input) };
    memcpy(validated->given.shape, input->shape, input->rank * sizeof *input->shape);
    self->bytes += input->region.name ? 0 : input->bytes;
    self->needs_staging |= input->region.name || (self->picture && picture_is_encoded(self->picture));
    return find_range(self, input->region, &validated->range, error);
}

static bool validate_inputs(validated_request *self, const infer_request *request, GError **error)
{
    const model_config *config = self->version->config;
    for (const infer_input *input = request->inputs; input != request->inputs + request->input_count; input++) {
        if (!check_name(input->name, "an input's name", error) || !check_name(input->datatype, "a datatype", error))
            return false;
        if (input->rank > LIMIT_RANK)
            return status_fail(error, STATUS_INVALID, "unexpected shape for input '%s': it has more than %d dimensions",
                               input->name, LIMIT_RANK);
    }
    if (request->input_count == 1 && !find_spec(config->inputs, config->input_count, request->inputs->name))
        self->picture = picture_format_named(request->inputs->name);
    if (!self->picture && request->input_count != config->input_count)
        return status_fail(error, STATUS_INVALID, "expected %zu inputs but got %zu inputs for model '%s'",
                           config->input_count, request->input_count, config->name);
    self->inputs = g_new0(validated_input, request->input_count);
    self->input_count = request->input_count;
    for (size_t i = 0; i < request->input_count; i++)
        if (!validate_input(self, &request->inputs[i], error))
            return false;
    self->samples = MAX(self->samples, 1);
    return true;
}

static bool validate_output(validated_request *self, const infer_output *output, validated_output *validated,
                            GError **error)
{
    const model_config *config = self->version->config;
    if (!check_name(output->name, "an output's name", error))
        return false;
    if (!self->picture)
        validated->spec = find_spec(config->outputs, config->output_count, output->name);
    while (self->picture && validated->kind < PICTURE_OUTPUTS &&
           !g_str_equal(output->name, picture_output_names[validated->kind]))
        validated->kind++;
    if (self->picture ? validated->kind == PICTURE_OUTPUTS : !validated->spec)
        return status_fail(
            error, STATUS_INVALID, "unexpected inference output '%s' for model '%s'%s", output->name, config->name,
            self->picture ? ": a picture has boxes, scores, classes, labels, work, tracks and line" : "");
    for (const validated_output *earlier = self->outputs; earlier != validated; earlier++)
        if (earlier->spec == validated->spec && earlier->kind == validated->kind)
            return status_fail(error, STATUS_INVALID, "output '%s' is asked for twice", output->name);
    validated->classification = output->classification;
    if (output->classification && (self->picture || output->region.name))
        return status_fail(error, STATUS_INVALID, "output '%s' cannot have classification with %s", output->name,
                           self->picture ? "a picture" : "shared memory");
    return find_range(self, output->region, &validated->range, error);
}

static bool validate_outputs(validated_request *self, const infer_request *request, GError **error)
{
    const model_config *config = self->version->config;
    const size_t all = self->picture ? OUTPUT_TRACKS : config->output_count;
    self->output_count = request->output_count ? request->output_count : all;
    self->outputs = g_new0(validated_output, self->output_count);
    for (size_t i = 0; i < self->output_count; i++) {
        if (!request->output_count)
            self->outputs[i] =
                self->picture ? (validated_output){ .kind = i } : (validated_output){ .spec = &config->outputs[i] };
        else if (!validate_output(self, &request->outputs[i], &self->outputs[i], error))
            return false;
    }
    return true;
}

bool request_validate(validated_request *self, const model_version *version, const infer_request *request,
                      GError **error)
{
    self->version = version;
    self->pts_ns = (int64_t)MIN(request->pts_ns, G_MAXINT64 / 2);
    if (request->input_count > LIMIT_TENSORS || request->output_count > LIMIT_TENSORS)
        return status_fail(error, STATUS_INVALID, "a request may have at most %d inputs and outputs", LIMIT_TENSORS);
    return validate_inputs(self, request, error) && validate_outputs(self, request, error);
}

void request_clear(validated_request *self)
{
    for (size_t i = 0; i < self->input_count; i++) {
        region_range_free(self->inputs[i].range);
        g_free(self->inputs[i].copy);
    }
    for (size_t i = 0; i < self->output_count; i++)
        region_range_free(self->outputs[i].range);
    g_free(self->inputs);
    g_free(self->outputs);
}
