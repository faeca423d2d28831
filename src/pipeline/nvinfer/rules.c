#include "pipeline/nvinfer/rules.h"

#include "pipeline/nvinfer/preparation.h"

#include <math.h>

/* In pixels. A box that ends on the edge has not passed it, however its way back to the frame was rounded. */
#define EDGE_SLACK 0.01f

float *rules_request(const GArray *rules, abr_settings *settings)
{
    float *ious = g_new(float, rules->len), least = 1;
    for (guint i = 0; i < rules->len; i++) {
        const class_rule *rule = &g_array_index(rules, class_rule, i);
        ious[i] = rule->iou;
        least = fminf(least, rule->pre_threshold);
    }
    /* A box removes only worse ones of its class, so a class's threshold and topk may as well come after NMS. */
    settings->confidence = nextafterf(least, 0);
    settings->max_objects = MOST_OBJECTS;
    settings->iou = 1;
    settings->class_ious = ious;
    settings->class_iou_count = rules->len;
    return ious;
}

/* `box` starts in the frame's pixels, and ends relative to the crop. False if it is discarded. */
static bool finish_box(const class_rule *rule, bool crops_to_roi, abr_rect crop, int width, int height, float box[4])
{
    const float across = box[2] - box[0], down = box[3] - box[1];
    const float left = fmaxf(box[0] - (float)crop.x, 0), top = fmaxf(box[1] - (float)crop.y, 0);
    const float roi_top = (float)rule->roi_top, roi_bottom = (float)(height - rule->roi_bottom);
    box[0] = left;
    box[1] = fmaxf(top, roi_top);
    box[2] = crops_to_roi ? fminf(left + across, (float)width) : left + across;
    box[3] = fminf(box[1] + down, roi_bottom);
    const bool inside = crops_to_roi ? box[2] > box[0] && box[3] > box[1]
                                     : top >= roi_top - EDGE_SLACK && top + down <= roi_bottom + EDGE_SLACK;
    return inside && size_gate_passes(&rule->size, across, down);
}

static int by_class(const void *a, const void *b)
{
    return ((const abr_object *)a)->class_id - ((const abr_object *)b)->class_id;
}

GArray *rules_select(const GArray *rules, bool crops_to_roi, const abr_result *result, const float *parent, int width,
                     int height)
{
    const abr_rect crop = preparation_crop(parent, width, height);
    int *counts = g_new0(int, rules->len);
    GArray *kept = g_array_new(FALSE, FALSE, sizeof(abr_object));
    const abr_object *found;
    for (size_t i = 0; (found = abr_result_object(result, i)); i++) {
        if ((guint)found->class_id >= rules->len)
            continue;
        const class_rule *rule = &g_array_index(rules, class_rule, found->class_id);
        abr_object object = *found;
        if (object.score < rule->pre_threshold || object.score <= rule->post_threshold ||
            (rule->topk >= 0 && counts[object.class_id]++ >= rule->topk) ||
            !finish_box(rule, crops_to_roi, crop, width, height, object.box))
            continue;
        for (int side = 0; parent && side < 4; side++)
            object.box[side] += fmaxf(parent[side % 2], 0);
        g_array_append_val(kept, object);
    }
    g_free(counts);
    g_array_sort(kept, by_class); /* It is stable. */
    return kept;
}
