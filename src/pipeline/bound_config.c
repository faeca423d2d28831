#include "pipeline/bound_config.h"

#include "pipeline/nvinfer/labels.h"
#include "pipeline/nvinfer/preparation.h"
#include "pipeline/nvinfer/rules.h"
#include "util/failure.h"
#include "util/spelling.h"
#include "util/values.h"

/* nvinfer runs no smaller object, whatever the keys say. */
#define LEAST_OBJECT_SIDE 16
#define WHOLE_FRAME_CLASS (-1)

struct bound_config {
    properties keys;
    bool from_file;
    bool classifies; /* From a file, by the output tensors; otherwise by the library's objects. */
    abr_settings settings;
    GArray *rules; /* As in the config. */
    float *ious;
    GPtrArray *labels;
    size_t class_count;   /* 0 if the model does not say. */
    GArray *kept_classes; /* As for list_has(); NULL for all. */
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

static bool bind(bound_config *r, const nvinfer_config *config, const abr_model *model, GError **error)
{
    const abr_model_info *info = abr_model_describe(model);
    const int network = properties_network(&r->keys);
    r->from_file = config->path;
    r->class_count = info->class_count;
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
        r->ious = rules_request(r->rules, &r->settings);
    }
    r->labels = r->keys.labels_path ? labels_read(r->keys.labels_path, error) : labels_of_model(model);
    return r->labels;
}

bound_config *bound_config_create(const nvinfer_config *config, const abr_model *model, GError **error)
{
    bound_config *r = g_new0(bound_config, 1);
    r->keys = properties_copy(&config->keys);
    if (bind(r, config, model, error))
        return r;
    bound_config_destroy(r);
    if (config->path)
        g_prefix_error(error, "%s: ", config->path);
    return NULL;
}

void bound_config_destroy(bound_config *r)
{
    if (!r)
        return;
    properties_clear(&r->keys);
    g_clear_pointer(&r->rules, g_array_unref);
    g_clear_pointer(&r->labels, g_ptr_array_unref);
    g_clear_pointer(&r->kept_classes, g_array_unref);
    g_free(r->ious);
    g_free(r);
}

const char *bound_config_label(const bound_config *r, int class_id)
{
    return labels_name(r->labels, 0, class_id);
}

/* From `first` on, since two classes may have one name. */
static int find_label(const bound_config *r, const char *name, int first)
{
    const GPtrArray *names = r->labels->pdata[0];
    for (int i = first; i < (int)names->len; i++)
        if (names->pdata[i] && g_ascii_strcasecmp(names->pdata[i], name) == 0)
            return i;
    return -1;
}

int bound_config_find_class(const bound_config *r, const char *name, GError **error)
{
    const int named = find_label(r, name, 0);
    guint64 number;
    if (named >= 0)
        return named;
    if (g_ascii_string_to_unsigned(name, 10, 0, r->class_count ? r->class_count - 1 : G_MAXINT, &number, NULL))
        return (int)number;
    g_autoptr(GPtrArray) known = g_ptr_array_copy(r->labels->pdata[0], NULL, NULL);
    g_ptr_array_set_free_func(known, NULL);
    while (g_ptr_array_remove_fast(known, NULL))
        continue;
    const bool nameless = !known->len;
    g_ptr_array_add(known, NULL);
    const char *meant = spelling_nearest(name, (const char *const *)known->pdata);
    fail_usage(error, "the model has no class '%s'%s%s", name,
               nameless ? ": its classes have no names, unless --labels gives them"
               : meant  ? ": the nearest is "
                        : "",
               meant ? meant : "");
    return -1;
}

bool bound_config_keep_classes(bound_config *r, char *const *names, GError **error)
{
    r->kept_classes = g_array_new(FALSE, FALSE, sizeof(double));
    for (; *names; names++) {
        int class_id = bound_config_find_class(r, *names, error);
        if (class_id < 0)
            return false;
        for (; class_id >= 0; class_id = find_label(r, *names, class_id + 1))
            g_array_append_vals(r->kept_classes, &(double){ class_id }, 1);
    }
    return true;
}

int bound_config_unique_id(const bound_config *r)
{
    return r->keys.unique_id;
}

bool bound_config_is_secondary(const bound_config *r)
{
    return r->keys.process_mode == PROCESS_SECONDARY;
}

const abr_settings *bound_config_settings(const bound_config *r)
{
    return &r->settings;
}

bool bound_config_outputs_tensors(const bound_config *r)
{
    return r->keys.outputs_tensors || (r->settings.raw_outputs && !r->classifies);
}

bool bound_config_is_due(const bound_config *r, uint64_t frame_number)
{
    return bound_config_is_secondary(r) || frame_number % ((uint64_t)r->keys.interval + 1) == 0;
}

static bool passes_gates(const bound_config *r, const abr_detection *found)
{
    const properties *keys = &r->keys;
    const float width = found->box[2] - found->box[0], height = found->box[3] - found->box[1];
    return (keys->operated_model == ANY_MODEL || found->model_id == keys->operated_model) &&
           (!keys->operated_classes || list_has(keys->operated_classes, found->class_id)) &&
           (!r->from_file || (width >= LEAST_OBJECT_SIDE && height >= LEAST_OBJECT_SIDE)) &&
           size_gate_passes(&keys->object_size, width, height);
}

bool bound_config_request(const bound_config *r, const abr_frame *frame, const GArray *objects, int at,
                          abr_request *request)
{
    const abr_detection *found = at == ABR_NO_PARENT ? NULL : &g_array_index(objects, abr_detection, at);
    if (bound_config_is_secondary(r) != (found != NULL) || (found && !passes_gates(r, found)))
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

static void describe(const bound_config *r, const abr_result *result, int width, int height, GArray *objects, int at)
{
    const abr_result_info *info = abr_result_describe(result);
    for (size_t i = 0; i < (r->from_file ? info->output_count : MIN(info->object_count, 1)); i++) {
        abr_object best = r->from_file ? best_class(abr_result_output(result, i)) : *abr_result_object(result, i);
        if (best.score <= r->keys.classifier_threshold)
            continue;
        if (at == ABR_NO_PARENT) {
            const abr_object frame = { WHOLE_FRAME_CLASS, 1, { 0, 0, (float)width, (float)height }, "frame" };
            at = (int)objects->len;
            objects_add(objects, &frame, r->keys.unique_id, ABR_NO_PARENT);
        }
        best.label = labels_name(r->labels, i, best.class_id);
        object_add_attribute(&g_array_index(objects, abr_detection, at), &best, r->keys.unique_id);
    }
}

static void add(const bound_config *r, abr_object object, GArray *objects, int at)
{
    object.label = labels_name(r->labels, 0, object.class_id);
    if (!list_has(r->keys.filtered_classes, object.class_id) &&
        (!r->kept_classes || list_has(r->kept_classes, object.class_id)))
        objects_add(objects, &object, r->keys.unique_id, at);
}

void bound_config_collect(const bound_config *r, const abr_result *result, int width, int height, GArray *objects,
                          int at)
{
    if (r->classifies && (r->from_file || at != ABR_NO_PARENT)) {
        describe(r, result, width, height, objects, at);
    } else if (r->rules) {
        const float *parent = at == ABR_NO_PARENT ? NULL : g_array_index(objects, abr_detection, at).box;
        g_autoptr(GArray) selected = rules_select(r->rules, r->keys.crops_to_roi, result, parent, width, height);
        for (guint i = 0; i < selected->len; i++)
            add(r, g_array_index(selected, abr_object, i), objects, at);
    } else if (!r->from_file) {
        for (size_t i = 0; i < abr_result_describe(result)->object_count; i++)
            add(r, *abr_result_object(result, i), objects, at);
    }
}
