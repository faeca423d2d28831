#include "pipeline/nvinfer/recipe.h"

#include "pipeline/nvinfer/detections.h"
#include "pipeline/nvinfer/labels.h"
#include "pipeline/nvinfer/preparation.h"
#include "util/failure.h"
#include "util/values.h"

/* nvinfer runs no smaller object, whatever the keys say. */
#define LEAST_OBJECT_SIDE 16
#define WHOLE_FRAME_CLASS (-1)

struct recipe {
    properties keys;
    bool from_file;
    bool classifies; /* From a file, by the output tensors; otherwise by the library's objects. */
    abr_settings settings;
    GArray *rules; /* As in the config. */
    float *ious;
    GPtrArray *labels;
};

static bool check_detector(const properties *keys, const abr_model_info *info, GError **error)
{
    if (info->height && info->layout == ABR_LAYOUT_AUTO && !keys->box_parser)
        return fail(error, "with no parse-bbox-func-name, nvinfer would read grids of coverage and boxes, which "
                           "Abreast cannot: network-type=100 hands over the tensors");
    return info->layout != ABR_LAYOUT_CLASSIFIER ||
           fail(error, "network-type is 0, a detector, but the model is a classifier, which is 1");
}

static bool check_classifier(const abr_model *model, GError **error)
{
    const abr_tensor *output;
    for (size_t i = 0; (output = abr_model_output(model, i)); i++)
        if (output->type != ABR_FLOAT32 && output->type != ABR_FLOAT16)
            return fail(error, "network-type is 1, a classifier, but output '%s' is %s and not scores", output->name,
                        abr_type_name(output->type));
    return true;
}

static bool bind(recipe *r, const nvinfer_config *config, const abr_model *model, GError **error)
{
    const abr_model_info *info = abr_model_describe(model);
    const int network = properties_network(&r->keys);
    r->from_file = config->path;
    r->classifies = r->from_file ? network == NETWORK_CLASSIFIER : info->layout == ABR_LAYOUT_CLASSIFIER;
    if (config->rules && !check_detector(&r->keys, info, error))
        return false;
    if (info->frame_problem)
        return fail(error, "%s", info->frame_problem);
    r->settings.struct_size = sizeof r->settings;
    abr_model_settings(model, &r->settings);
    r->settings.raw_outputs |= r->keys.outputs_tensors || network != NETWORK_DETECTOR;
    if (r->from_file && (!preparation_apply(&r->keys, model, &r->settings, error) ||
                         (r->classifies && !check_classifier(model, error))))
        return false;
    if (config->rules) {
        r->rules = g_array_copy(config->rules);
        r->ious = detections_request(r->rules, &r->settings);
    }
    r->labels = r->keys.labels_path ? labels_read(r->keys.labels_path, error) : labels_of_model(model);
    return r->labels;
}

recipe *recipe_create(const nvinfer_config *config, const abr_model *model, GError **error)
{
    g_autoptr(nvinfer_config) empty = config ? NULL : nvinfer_config_create();
    config = config ? config : empty;
    g_autoptr(recipe) r = g_atomic_rc_box_new0(recipe);
    r->keys = properties_copy(&config->keys);
    if (bind(r, config, model, error))
        return g_steal_pointer(&r);
    if (config->path)
        g_prefix_error(error, "%s: ", config->path);
    return NULL;
}

static void clear(void *data)
{
    recipe *r = data;
    properties_clear(&r->keys);
    g_clear_pointer(&r->rules, g_array_unref);
    g_clear_pointer(&r->labels, g_ptr_array_unref);
    g_free(r->ious);
}

void recipe_unref(recipe *r)
{
    if (r)
        g_atomic_rc_box_release_full(r, clear);
}

int recipe_unique_id(const recipe *r)
{
    return r->keys.unique_id;
}

bool recipe_is_secondary(const recipe *r)
{
    return r->keys.process_mode == PROCESS_SECONDARY;
}

const abr_settings *recipe_settings(const recipe *r)
{
    return &r->settings;
}

bool recipe_outputs_tensors(const recipe *r)
{
    return r->keys.outputs_tensors || (r->settings.raw_outputs && !r->classifies);
}

bool recipe_is_due(const recipe *r, uint64_t frame_number)
{
    return recipe_is_secondary(r) || frame_number % ((uint64_t)r->keys.interval + 1) == 0;
}

static bool passes_gates(const recipe *r, const finding *found)
{
    const properties *keys = &r->keys;
    const float width = found->box[2] - found->box[0], height = found->box[3] - found->box[1];
    return (keys->operated_model == ANY_MODEL || found->model_id == keys->operated_model) &&
           (!keys->operated_classes || list_has(keys->operated_classes, found->class_id)) &&
           (!r->from_file || (width >= LEAST_OBJECT_SIDE && height >= LEAST_OBJECT_SIDE)) &&
           size_gate_passes(&keys->object_size, width, height);
}

bool recipe_request(const recipe *r, const abr_frame *frame, const GArray *findings, int at, abr_request *request)
{
    const finding *found = at == NO_PARENT ? NULL : &g_array_index(findings, finding, at);
    if (recipe_is_secondary(r) != (found != NULL) || (found && !passes_gates(r, found)))
        return false;
    request->frame = frame;
    request->settings = &r->settings;
    request->crop = found || r->from_file ? preparation_crop(found ? found->box : NULL, frame->width, frame->height)
                                          : (abr_rect){ 0, 0, frame->width, frame->height };
    return !found || (request->crop.width && request->crop.height);
}

/* An output's best class, by its scores as they are: nvinfer adds no softmax. */
static abr_object best_class(const abr_tensor *output)
{
    const size_t size = abr_type_size(output->type), count = abr_tensor_bytes(output) / size;
    abr_object best = { 0 };
    for (size_t i = 0; count && i < count / (size_t)(output->rank > 1 ? output->dims[0] : 1); i++) {
        const float score = (float)value_number(output->type, (const char *)output->data + i * size);
        if (score > best.score)
            best = (abr_object){ .class_id = (int)i, .score = score };
    }
    return best;
}

static void describe(const recipe *r, const abr_result *result, int width, int height, GArray *findings, int at)
{
    const abr_result_info *info = abr_result_describe(result);
    for (size_t i = 0; i < (r->from_file ? info->output_count : MIN(info->object_count, 1)); i++) {
        abr_object best = r->from_file ? best_class(abr_result_output(result, i)) : *abr_result_object(result, i);
        if (best.score <= r->keys.classifier_threshold)
            continue;
        if (at == NO_PARENT) {
            const abr_object frame = { WHOLE_FRAME_CLASS, 1, { 0, 0, (float)width, (float)height }, "frame" };
            at = (int)findings->len;
            findings_add(findings, &frame, r->keys.unique_id, NO_PARENT);
        }
        best.label = labels_name(r->labels, i, best.class_id);
        finding_describe(&g_array_index(findings, finding, at), &best, r->keys.unique_id);
    }
}

static void add(const recipe *r, abr_object object, GArray *findings, int at)
{
    object.label = labels_name(r->labels, 0, object.class_id);
    if (!list_has(r->keys.filtered_classes, object.class_id))
        findings_add(findings, &object, r->keys.unique_id, at);
}

void recipe_collect(const recipe *r, const abr_result *result, int width, int height, GArray *findings, int at)
{
    if (r->classifies && (r->from_file || at != NO_PARENT)) {
        describe(r, result, width, height, findings, at);
    } else if (r->rules) {
        const float *parent = at == NO_PARENT ? NULL : g_array_index(findings, finding, at).box;
        g_autoptr(GArray) objects = detections_select(r->rules, r->keys.crops_to_roi, result, parent, width, height);
        for (guint i = 0; i < objects->len; i++)
            add(r, g_array_index(objects, abr_object, i), findings, at);
    } else if (!r->from_file) {
        for (size_t i = 0; i < abr_result_describe(result)->object_count; i++)
            add(r, *abr_result_object(result, i), findings, at);
    }
}
