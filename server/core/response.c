#include "server/core/response.h"

#include "server/common/status.h"

#include <math.h>

typedef struct {
    infer_response public;
    abr_result *result;
    GPtrArray *owned; /* Of whatever else it points to. */
} owned_response;

static void *own(owned_response *self, void *memory)
{
    g_ptr_array_add(self->owned, memory);
    return memory;
}

static void own_bytes(owned_response *self, infer_tensor *tensor, GString *bytes)
{
    tensor->bytes = bytes->len;
    tensor->data = own(self, g_string_free(bytes, FALSE));
}

static void append_bytes(GString *all, const void *data, size_t bytes)
{
    g_string_append_len(all, data, (gssize)bytes);
}

static void append_element(GString *all, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    const uint32_t length = strlen(valid);
    append_bytes(all, &length, sizeof length);
    append_bytes(all, valid, length);
}

typedef struct {
    double score;
    size_t index;
} ranked;

/* NaN goes last, and equals keep their order. */
static int by_falling_score(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    if (!isnan(a->score) != !isnan(b->score))
        return isnan(a->score) ? 1 : -1;
    if (a->score > b->score || a->score < b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void append_class(GString *all, const config_tensor *spec, ranked class)
{
    const bool real = spec->type == ABR_FLOAT16 || spec->type == ABR_FLOAT32 || spec->type == ABR_FLOAT64;
    const char *label = class.index < spec->label_count ? spec->labels[class.index] : "";
    char score[320];
    g_ascii_formatd(score, sizeof score, real ? "%f" : "%.0f", class.score);
    g_autofree char *text = g_strdup_printf("%s:%zu%s%s", score, class.index, *label ? ":" : "", label);
    append_element(all, text);
}

static bool classify(owned_response *self, const validated_request *request, const validated_output *output,
                     infer_tensor *tensor, GError **error)
{
    const abr_type type = output->spec->type;
    const size_t size = abr_type_size(type), samples = request->samples, classes = tensor->bytes / size / samples;
    const size_t best = MIN(output->classification, classes);
    if (classes > LIMIT_CLASSES || best * samples > LIMIT_CLASSES)
        return status_fail(error, STATUS_INVALID, "classification of output '%s' would take more than %d elements",
                           tensor->name, LIMIT_CLASSES);
    g_autofree ranked *ranking = g_new(ranked, classes);
    GString *elements = g_string_new(NULL);
    for (size_t sample = 0; best && sample < samples; sample++) {
        for (size_t i = 0; i < classes; i++)
            ranking[i] = (ranked){ value_number(type, (const char *)tensor->data + (sample * classes + i) * size), i };
        qsort(ranking, classes, sizeof *ranking, by_falling_score);
        for (size_t i = 0; i < best; i++)
            append_class(elements, output->spec, ranking[i]);
    }
    tensor->datatype = "BYTES";
    tensor->rank = request->version->config->max_batch_size ? 2 : 1;
    tensor->shape[0] = request->samples;
    tensor->shape[tensor->rank - 1] = (int64_t)best;
    own_bytes(self, tensor, elements);
    return true;
}

static bool add_tensor(owned_response *self, const validated_request *request, const validated_output *output,
                       infer_tensor *tensor, GError **error)
{
    const config_tensor *spec = output->spec;
    abr_tensor made = *abr_result_output(self->result, spec->index);
    if (!config_shape_for_client(spec, &made, error))
        return false;
    if (request->version->config->max_batch_size && made.dims[0] != request->samples)
        return status_fail(error, STATUS_INTERNAL,
                           "output '%s' does not begin with the request's batch size: for a model that does not batch, "
                           "list its inputs and outputs in config.pbtxt",
                           spec->name);
    *tensor = (infer_tensor){ .name = own(self, g_strdup(spec->name)),
                              .datatype = own(self, g_strdup(spec->datatype)),
                              .rank = made.rank,
                              .data = made.data,
                              .bytes = abr_tensor_bytes(&made) };
    memcpy(tensor->shape, made.dims, sizeof made.dims);
    return !output->classification || classify(self, request, output, tensor, error);
}

static void add_detections(owned_response *self, const abr_detections *found, picture_output kind, infer_tensor *tensor)
{
    static const char *const datatypes[PICTURE_OUTPUTS] = {
        "FP32", "FP32", "INT32", "BYTES", "FP32", "INT64", "BYTES"
    };
    const float work = (float)abr_result_describe(self->result)->work;
    g_autofree char *line = kind == OUTPUT_LINE ? abr_detections_json(found) : NULL;
    GString *data = g_string_new(NULL);
    if (kind == OUTPUT_WORK)
        append_bytes(data, &work, sizeof work);
    else if (kind == OUTPUT_LINE)
        append_element(data, line ? line : "");
    const abr_detection *object;
    for (size_t i = 0; (object = abr_detections_object(found, i)); i++) {
        if (kind == OUTPUT_BOXES)
            append_bytes(data, object->box, sizeof object->box);
        else if (kind == OUTPUT_SCORES)
            append_bytes(data, &object->score, sizeof object->score);
        else if (kind == OUTPUT_CLASSES)
            append_bytes(data, &object->class_id, sizeof object->class_id);
        else if (kind == OUTPUT_LABELS)
            append_element(data, object->label);
        else if (kind == OUTPUT_TRACKS)
            append_bytes(data, &(int64_t){ object->track_id ? object->track_id : -1 }, sizeof(int64_t));
    }
    const size_t count = kind == OUTPUT_WORK || kind == OUTPUT_LINE ? 1 : abr_detections_describe(found)->object_count;
    *tensor = (infer_tensor){ .name = picture_output_names[kind],
                              .datatype = datatypes[kind],
                              .rank = kind == OUTPUT_BOXES ? 2 : 1,
                              .shape = { (int64_t)count, 4 } };
    own_bytes(self, tensor, data);
}

static bool add_output(owned_response *self, const validated_request *request, const validated_output *output,
                       const abr_detections *found, infer_tensor *tensor, GError **error)
{
    if (!output->spec)
        add_detections(self, found, output->kind, tensor);
    else if (!add_tensor(self, request, output, tensor, error))
        return false;
    if (!output->range)
        return true;
    if (!region_write(output->range, tensor->data, tensor->bytes, error)) {
        g_prefix_error(error, "output '%s': ", tensor->name);
        return false;
    }
    tensor->in_region = true;
    tensor->data = NULL;
    tensor->bytes = 0;
    return true;
}

infer_response *response_create(const validated_request *request, abr_result *result, const abr_detections *found,
                                GError **error)
{
    owned_response *self = g_new(owned_response, 1);
    self->result = abr_result_ref(result);
    self->owned = g_ptr_array_new_with_free_func(g_free);
    infer_tensor *tensors = own(self, g_new0(infer_tensor, request->output_count));
    self->public = (infer_response){ .model = own(self, g_strdup(request->version->config->name)),
                                     .version = own(self, g_strdup(request->version->number)),
                                     .outputs = tensors,
                                     .output_count = request->output_count };
    for (size_t i = 0; i < request->output_count; i++)
        if (!add_output(self, request, &request->outputs[i], found, &tensors[i], error)) {
            infer_response_free(&self->public);
            return NULL;
        }
    return &self->public;
}

void infer_response_free(infer_response *response)
{
    owned_response *self = (owned_response *)response;
    if (!self)
        return;
    abr_result_unref(self->result);
    g_ptr_array_unref(self->owned);
    g_free(self);
}
