#include "configs.h"

/* The id of a model that no file describes, since secondaries' files mostly ask for it. */
#define PLAIN_PRIMARY_ID "1"

static bool read_one(options *opts, const char *path, GError **error)
{
    g_autoptr(nvinfer_config) config = nvinfer_config_read(path, error);
    if (!config)
        return false;
    const char *warning;
    for (size_t i = 0; (warning = nvinfer_config_warning(config, i)); i++)
        options_log(opts, "%s", warning);
    if (!nvinfer_config_is_secondary(config)) {
        if (opts->primary)
            return fail_usage(error, "%s is a second --config with process-mode=1, and a run has one", path);
        opts->primary = g_steal_pointer(&config);
    } else if (nvinfer_config_model_path(config)) {
        g_ptr_array_add(opts->secondaries, g_steal_pointer(&config));
    } else {
        return fail(error, "%s: it names no onnx-file, and Abreast runs only ONNX", path);
    }
    return true;
}

static bool read_all(options *opts, GError **error)
{
    opts->secondaries = g_ptr_array_new_with_free_func((GDestroyNotify)nvinfer_config_destroy);
    for (guint i = 0; opts->configs && i < opts->configs->len; i++)
        if (!read_one(opts, opts->configs->pdata[i], error))
            return false;
    if (!opts->primary) {
        opts->primary = nvinfer_config_create();
        return !opts->configs || nvinfer_config_set(opts->primary, "gie-unique-id", PLAIN_PRIMARY_ID, error);
    }
    if ((opts->labels && !nvinfer_config_set(opts->primary, "labelfile-path", opts->labels, error)) ||
        !nvinfer_config_set_thresholds(opts->primary, opts->confidence, opts->iou, error))
        return false;
    g_clear_pointer(&opts->labels, g_free);
    if (!opts->model)
        opts->model = g_strdup(nvinfer_config_model_path(opts->primary));
    return true;
}

bool configs_read(options *opts, GError **error)
{
    if (opts->secondaries || read_all(opts, error))
        return true;
    g_clear_pointer(&opts->secondaries, g_ptr_array_unref);
    g_clear_pointer(&opts->primary, nvinfer_config_destroy);
    return false;
}
