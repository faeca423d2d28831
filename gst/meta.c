#include "meta.h"

#include "analytics.h"
#include "regions.h"

#define META_NAME "AbreastMeta"

static GType result_type;

void meta_register(void)
{
    /* With no tags, converters and scalers pass it on. */
    static const char *tags[] = { NULL };
    gst_meta_register_custom(META_NAME, tags, NULL, NULL, NULL);
    analytics_open();
    result_type =
        g_boxed_type_register_static("AbreastResult", (GBoxedCopyFunc)abr_result_ref, (GBoxedFreeFunc)abr_result_unref);
}

static GstStructure *fields_of(GstBuffer *buffer)
{
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, META_NAME);
    return meta ? gst_custom_meta_get_structure(meta) : NULL;
}

static void *boxed_field(const GstStructure *fields, const char *name)
{
    const GValue *value = fields ? gst_structure_get_value(fields, name) : NULL;
    return value ? g_value_get_boxed(value) : NULL;
}

static GValue empty_list(void)
{
    GValue list = G_VALUE_INIT;
    g_value_init(&list, GST_TYPE_ARRAY);
    return list;
}

/* Takes `item`. */
static void append_structure(GValue *list, GstStructure *item)
{
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), item);
    gst_value_array_append_and_take_value(list, &value);
}

void meta_stamp(GstBuffer *buffer, const frame_stamp *stamp)
{
    if (fields_of(buffer))
        return;
    GstStructure *fields = gst_custom_meta_get_structure(gst_buffer_add_custom_meta(buffer, META_NAME));
    gst_structure_set(fields, "camera", G_TYPE_INT, stamp->camera, "frame", G_TYPE_INT64, stamp->frame, "capture-ns",
                      G_TYPE_INT64, stamp->capture_ns, "private-orientation", G_TYPE_INT, stamp->orientation, NULL);
    g_autofree char *name = stamp->name ? g_utf8_make_valid(stamp->name, -1) : NULL;
    if (name)
        gst_structure_set(fields, "name", G_TYPE_STRING, name, NULL);
    GValue results = empty_list();
    gst_structure_take_value(fields, "results", &results);
}

bool meta_read_stamp(GstBuffer *buffer, frame_stamp *stamp)
{
    const GstStructure *fields = fields_of(buffer);
    stamp->name = fields ? gst_structure_get_string(fields, "name") : NULL;
    return fields && gst_structure_get(fields, "camera", G_TYPE_INT, &stamp->camera, "frame", G_TYPE_INT64,
                                       &stamp->frame, "capture-ns", G_TYPE_INT64, &stamp->capture_ns,
                                       "private-orientation", G_TYPE_INT, &stamp->orientation, NULL);
}

void meta_mark_dropped(GstBuffer *buffer, const char *reason)
{
    if (!meta_dropped(buffer))
        gst_structure_set(fields_of(buffer), "dropped", G_TYPE_STRING, reason, NULL);
}

const char *meta_dropped(GstBuffer *buffer)
{
    const GstStructure *fields = fields_of(buffer);
    return fields ? gst_structure_get_string(fields, "dropped") : NULL;
}

void meta_mark_skipped(GstBuffer *buffer)
{
    gst_structure_set(fields_of(buffer), "skipped", G_TYPE_BOOLEAN, TRUE, NULL);
}

bool meta_is_skipped(GstBuffer *buffer)
{
    return gst_structure_has_field(fields_of(buffer), "skipped") && !meta_first_result(buffer);
}

static GstStructure *describe_tensor(const abr_tensor *tensor, abr_result *owner)
{
    const size_t bytes = abr_tensor_bytes(tensor);
    g_autoptr(GstBuffer) data =
        bytes ? gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, (void *)tensor->data, bytes, 0, bytes,
                                            abr_result_ref(owner), (GDestroyNotify)abr_result_unref)
              : gst_buffer_new();
    g_autofree char *name = g_utf8_make_valid(tensor->name, -1);
    GstStructure *fields = gst_structure_new("tensor", "name", G_TYPE_STRING, name, "type", G_TYPE_STRING,
                                             abr_type_name(tensor->type), "data", GST_TYPE_BUFFER, data, NULL);
    GValue shape = empty_list();
    for (int i = 0; i < tensor->rank; i++) {
        GValue size = G_VALUE_INIT;
        g_value_set_int64(g_value_init(&size, G_TYPE_INT64), tensor->dims[i]);
        gst_value_array_append_and_take_value(&shape, &size);
    }
    gst_structure_take_value(fields, "shape", &shape);
    return fields;
}

static GstStructure *describe_run(const model_run *run)
{
    abr_result *result = run->result;
    const abr_result_info *info = abr_result_describe(result);
    GstStructure *fields =
        gst_structure_new("result", "model-id", G_TYPE_INT, run->model_id, "object", G_TYPE_INT, run->object, "work",
                          G_TYPE_DOUBLE, info->work, "late", G_TYPE_BOOLEAN, info->late, "input-width", G_TYPE_INT,
                          info->input_width, "input-height", G_TYPE_INT, info->input_height, NULL);
    gst_structure_set(fields, "total-ns", G_TYPE_INT64, info->total_ns, "queue-ns", G_TYPE_INT64, info->queue_ns,
                      "pre-ns", G_TYPE_INT64, info->pre_ns, "infer-ns", G_TYPE_INT64, info->infer_ns, "post-ns",
                      G_TYPE_INT64, info->post_ns, NULL);
    GValue tensors = empty_list();
    const abr_tensor *tensor;
    for (size_t i = 0; run->has_outputs && (tensor = abr_result_output(result, i)); i++)
        append_structure(&tensors, describe_tensor(tensor, result));
    gst_structure_take_value(fields, "tensors", &tensors);
    return fields;
}

void meta_add_run(GstBuffer *buffer, const model_run *run)
{
    GstStructure *fields = fields_of(buffer);
    /* In place, since a copy for each of a frame's crops would be quadratic. Each buffer has a structure of its own. */
    append_structure((GValue *)gst_structure_get_value(fields, "results"), describe_run(run));
    if (!gst_structure_has_field(fields, "private-result"))
        gst_structure_set(fields, "private-result", result_type, run->result, "private-tensors", G_TYPE_BOOLEAN,
                          run->has_outputs, NULL);
}

abr_result *meta_first_result(GstBuffer *buffer)
{
    return boxed_field(fields_of(buffer), "private-result");
}

bool meta_first_has_tensors(GstBuffer *buffer)
{
    const GstStructure *fields = fields_of(buffer);
    gboolean has;
    return fields && gst_structure_get_boolean(fields, "private-tensors", &has) && has;
}

bool meta_has_objects(GstBuffer *buffer)
{
    const GArray *written = boxed_field(fields_of(buffer), "private-objects");
    return written && written->len;
}

GArray *meta_read_objects(GstBuffer *buffer, const upright_frame *frame)
{
    const GstStructure *fields = fields_of(buffer);
    const GArray *written = boxed_field(fields, "private-objects");
    if (!written)
        return objects_create();
    GArray *objects = objects_copy(written);
    int width, height;
    if (!frame ||
        !gst_structure_get(fields, "private-width", G_TYPE_INT, &width, "private-height", G_TYPE_INT, &height, NULL))
        return objects;
    const float scales[] = { (float)frame->width / (float)width, (float)frame->height / (float)height };
    for (guint i = 0; i < objects->len; i++)
        for (int side = 0; side < 4; side++)
            g_array_index(objects, abr_detection, i).box[side] *= scales[side % 2];
    return objects;
}

void meta_write_objects(GstBuffer *buffer, GArray *objects, const upright_frame *frame)
{
    GstStructure *fields = fields_of(buffer);
    const GArray *before = boxed_field(fields, "private-objects");
    const cairo_matrix_t to_buffer = upright_to_buffer(frame);
    int first_region = 0;
    gst_structure_get_int(fields, "private-first-region", &first_region);
    first_region = regions_write(buffer, objects, &to_buffer, before, first_region);
    g_autoptr(GArray) entries =
        analytics_write(buffer, objects, &to_buffer, before, boxed_field(fields, "private-entries"));
    gst_structure_set(fields, "private-objects", G_TYPE_ARRAY, objects, "private-first-region", G_TYPE_INT,
                      first_region, "private-entries", G_TYPE_ARRAY, entries, "private-width", G_TYPE_INT, frame->width,
                      "private-height", G_TYPE_INT, frame->height, NULL);
    const bool sideways = to_buffer.xx == 0;
    gst_structure_set(fields, "width", G_TYPE_INT, sideways ? frame->height : frame->width, "height", G_TYPE_INT,
                      sideways ? frame->width : frame->height, NULL);
    g_array_unref(objects);
}
