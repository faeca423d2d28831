#include "pipeline/record.h"

static json_t *class_as_json(int class_id, const char *label, float score)
{
    /* Eight decimals leave five digits of a score near 0.001, where mAP still needs their order. */
    return json_pack("{si ss so}", "class", class_id, "label", label, "score",
                     value_rounded(score, score < 0.01 ? 8 : 6));
}

static void add_if_set(json_t *object, const char *key, json_int_t number)
{
    if (number)
        json_object_set_new(object, key, json_integer(number));
}

static json_t *attributes_as_json(const GArray *attributes)
{
    json_t *list = json_array();
    for (guint i = 0; i < attributes->len; i++) {
        const attribute *a = &g_array_index(attributes, attribute, i);
        json_t *item = class_as_json(a->class_id, a->label, a->score);
        add_if_set(item, "model", a->model_id);
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *finding_as_json(const finding *found)
{
    json_t *object = class_as_json(found->class_id, found->label, found->score), *box = json_array();
    for (size_t side = 0; side < G_N_ELEMENTS(found->box); side++)
        json_array_append_new(box, value_rounded(found->box[side], 2));
    json_object_set_new(object, "box", box);
    add_if_set(object, "model", found->model_id);
    add_if_set(object, "track", found->track_id);
    if (found->parent != NO_PARENT)
        json_object_set_new(object, "parent", json_integer(found->parent));
    if (found->attributes)
        json_object_set_new(object, "attributes", attributes_as_json(found->attributes));
    return object;
}

static json_t *outputs_as_json(const abr_result *result, bool with_data)
{
    json_t *outputs = json_array();
    const abr_tensor *tensor;
    for (size_t i = 0; (tensor = abr_result_output(result, i)); i++) {
        json_t *output = value_tensor(tensor);
        if (with_data && abr_tensor_bytes(tensor) <= RECORD_MOST_ELEMENTS * abr_type_size(tensor->type))
            json_object_set_new(output, "data", value_elements(tensor));
        json_array_append_new(outputs, output);
    }
    return outputs;
}

static void add_launch(json_t *line, const abr_device_times *device)
{
    const device_times times = { device->upload_ns, device->launch_ns, device->compute_ns, device->download_ns };
    json_object_set_new(line, "device_ms", value_device_ms(times));
    json_object_set_new(line, "launch_size", json_integer(device->launch_size));
}

static void add_times(json_t *line, const abr_result_info *info)
{
    json_object_set_new(line, "work", value_rounded(info->work, 4));
    json_object_set_new(line, "latency_ms",
                        json_pack("{so so so so so}", "total", value_ms(info->total_ns), "queue",
                                  value_ms(info->queue_ns), "pre", value_ms(info->pre_ns), "infer",
                                  value_ms(info->infer_ns), "post", value_ms(info->post_ns)));
    if (info->device)
        add_launch(line, info->device);
    if (info->late)
        json_object_set_new(line, "late", json_true());
}

json_t *record_create(const record_head *head, const abr_result *result, const GArray *findings, bool with_data)
{
    json_t *line = json_pack("{si sI sI}", "camera", head->camera, "frame", (json_int_t)head->frame, "pts_ns",
                             (json_int_t)head->pts_ns);
    if (head->source)
        json_object_set_new(line, "source", value_text(head->source));
    if (head->live)
        json_object_set_new(line, "live", json_true());
    if (head->file)
        json_object_set_new(line, "file", value_text(head->file));
    if (head->dropped)
        json_object_set_new(line, "dropped", json_string(head->dropped));
    if (result)
        add_times(line, abr_result_describe(result));
    json_t *objects = json_array();
    for (guint i = 0; i < findings->len; i++)
        json_array_append_new(objects, finding_as_json(&g_array_index(findings, finding, i)));
    json_object_set_new(line, "objects", objects);
    if (result && abr_result_describe(result)->output_count)
        json_object_set_new(line, "outputs", outputs_as_json(result, with_data));
    return line;
}
