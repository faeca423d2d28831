#include "server/core/parameters.h"

#include "server/common/status.h"
#include "util/spelling.h"

static bool read_number(const model_config *config, const char *key, double most, double *number, GError **error)
{
    const char *text = config_parameter(config, key);
    if (!text)
        return true;
    char *end;
    *number = g_ascii_strtod(text, &end);
    return (end != text && !*end && *number >= 0 && *number <= most) ||
           status_fail(error, STATUS_INVALID, "parameter %s is '%s': it takes a number from 0 to %g", key, text, most);
}

static bool read_layout(const char *name, abr_layout *layout, GError **error)
{
    for (*layout = ABR_LAYOUT_AUTO; abr_layout_name(*layout); (*layout)++)
        if (!name || g_str_equal(name, abr_layout_name(*layout)))
            return true;
    return status_fail(error, STATUS_INVALID, "parameter abreast_layout is '%s', which is no layout", name);
}

static bool check_keys(const model_config *config, GError **error)
{
    static const char *const known[] = { "abreast_layout",  "abreast_labels",    "abreast_confidence",   "abreast_iou",
                                         "abreast_cameras", "abreast_tolerance", "abreast_idle_seconds", NULL };
    json_t *all = config_to_json(config), *parameters = json_object_get(all, "parameters");
    bool ok = true;
    for (void *item = json_object_iter(parameters); ok && item; item = json_object_iter_next(parameters, item)) {
        const char *key = json_object_iter_key(item);
        g_autofree char *prefix = g_strndup(key, MIN(strcspn(key, "_-."), strlen("abreast")));
        if (!spelling_nearest(prefix, (const char *[]){ "abreast", NULL }) || g_strv_contains(known, key))
            continue;
        const char *meant = spelling_nearest(key, known);
        ok = status_fail(error, STATUS_INVALID, "Abreast has no parameter %s%s%s", key,
                         meant ? ": the nearest is " : "", meant ? meant : "");
    }
    json_decref(all);
    return ok;
}

bool parameters_read(const model_config *config, model_parameters *parameters, GError **error)
{
    const char *cameras = config_parameter(config, "abreast_cameras");
    *parameters = (model_parameters){ .labels = g_strdup(config_parameter(config, "abreast_labels")),
                                      .confidence = -1,
                                      .iou = -1,
                                      .cameras = g_strcmp0(cameras, "true") == 0,
                                      .tolerance = ABR_DEFAULT_TOLERANCE,
                                      .idle_seconds = 60 };
    if (cameras && !parameters->cameras && !g_str_equal(cameras, "false"))
        return status_fail(error, STATUS_INVALID, "parameter abreast_cameras is '%s': it takes true or false", cameras);
    if (parameters->labels && strchr(parameters->labels, '/'))
        return status_fail(error, STATUS_INVALID, "parameter abreast_labels must name a file beside the config");
    return check_keys(config, error) &&
           read_layout(config_parameter(config, "abreast_layout"), &parameters->layout, error) &&
           read_number(config, "abreast_confidence", 1, &parameters->confidence, error) &&
           read_number(config, "abreast_iou", 1, &parameters->iou, error) &&
           read_number(config, "abreast_tolerance", ABR_MAX_TOLERANCE, &parameters->tolerance, error) &&
           read_number(config, "abreast_idle_seconds", 86400, &parameters->idle_seconds, error);
}

void parameters_clear(model_parameters *parameters)
{
    g_clear_pointer(&parameters->labels, g_free);
}
