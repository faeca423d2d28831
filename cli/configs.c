#include "configs.h"

#include "console.h"

/* The id of a model that no file describes, since secondaries' files mostly ask for it. */
#define PLAIN_PRIMARY_ID "1"

static bool read_one(options *opts, const char *path, GError **error)
{
    g_autoptr(nvinfer_config) config = nvinfer_config_read(path, error);
    if (!config)
        return false;
    const char *warning;
    for (size_t i = 0; (warning = nvinfer_config_warning(config, i)); i++)
        console_complain("%s", warning);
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

static bool is_model(const char *word)
{
    return g_regex_match_simple("\\.onnx$", word, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

bool configs_read(options *opts, GError **error)
{
    for (guint i = 0; i < opts->configs->len; i++)
        if (!read_one(opts, opts->configs->pdata[i], error))
            return false;
    if (!opts->configs->len)
        return true;
    if (!opts->primary) {
        opts->primary = nvinfer_config_create();
        return nvinfer_config_set(opts->primary, "gie-unique-id", PLAIN_PRIMARY_ID, error);
    }
    if ((opts->labels && !nvinfer_config_set(opts->primary, "labelfile-path", opts->labels, error)) ||
        !nvinfer_config_set_thresholds(opts->primary, opts->confidence, opts->iou, error))
        return false;
    g_clear_pointer(&opts->labels, g_free);
    if (opts->words && is_model(opts->words[0]))
        return true;
    opts->model = nvinfer_config_model_path(opts->primary);
    return opts->model || fail_usage(error, "--config names no onnx-file: give a MODEL that ends in .onnx");
}
