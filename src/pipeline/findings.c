#include "pipeline/findings.h"

static char *label_of(const abr_object *object)
{
    return object->label ? g_utf8_make_valid(object->label, -1) : g_strdup_printf("%d", object->class_id);
}

static void clear_attribute(void *item)
{
    g_free(((attribute *)item)->label);
}

static void clear_finding(void *item)
{
    finding *found = item;
    g_free(found->label);
    g_clear_pointer(&found->attributes, g_array_unref);
}

GArray *findings_create(void)
{
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(finding));
    g_array_set_clear_func(findings, clear_finding);
    return findings;
}

finding *findings_add(GArray *findings, const abr_object *object, int model_id, int parent)
{
    const float *box = object->box;
    const finding found = {
        model_id,        object->class_id, object->score, label_of(object), { box[0], box[1], box[2], box[3] },
        .parent = parent
    };
    g_array_append_val(findings, found);
    return &g_array_index(findings, finding, findings->len - 1);
}

void findings_add_result(GArray *findings, const abr_result *result, int model_id)
{
    const abr_object *object;
    for (size_t i = 0; (object = abr_result_object(result, i)); i++)
        findings_add(findings, object, model_id, NO_PARENT);
}

void finding_describe(finding *found, const abr_object *object, int model_id)
{
    if (!found->attributes) {
        found->attributes = g_array_new(FALSE, FALSE, sizeof(attribute));
        g_array_set_clear_func(found->attributes, clear_attribute);
    }
    const attribute added = { model_id, object->class_id, object->score, label_of(object) };
    g_array_append_val(found->attributes, added);
}

GArray *findings_copy(const GArray *findings)
{
    GArray *copy = findings_create();
    g_array_append_vals(copy, findings->data, findings->len);
    for (guint i = 0; i < copy->len; i++) {
        finding *found = &g_array_index(copy, finding, i);
        const GArray *attributes = g_steal_pointer(&found->attributes);
        found->label = g_strdup(found->label);
        for (guint k = 0; attributes && k < attributes->len; k++) {
            const attribute *a = &g_array_index(attributes, attribute, k);
            finding_describe(found, &(abr_object){ a->class_id, a->score, .label = a->label }, a->model_id);
        }
    }
    return copy;
}
