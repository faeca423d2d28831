#include "load.h"

#include "console.h"
#include "media/pinned.h"
#include "pipeline/nvinfer/recipe.h"
#include "pipeline/tracker.h"
#include "report/prose.h"

static void override_channels(float channels[3], const GArray *given)
{
    for (guint i = 0; given && i < 3; i++)
        channels[i] = (float)g_array_index(given, double, i);
}

static void override_settings(abr_settings *settings, const options *opts)
{
    if (opts->confidence != NOT_GIVEN)
        settings->confidence = (float)opts->confidence;
    if (opts->iou != NOT_GIVEN)
        settings->iou = (float)opts->iou;
    if (opts->pad != NOT_GIVEN)
        settings->pad = (float)opts->pad;
    if (opts->fit != NOT_GIVEN)
        settings->fit = (abr_fit)opts->fit;
    if (opts->order != NOT_GIVEN)
        settings->order = (abr_order)opts->order;
    if (opts->max_objects)
        settings->max_objects = opts->max_objects;
    if (opts->outputs)
        settings->raw_outputs = true;
    override_channels(settings->mean, opts->mean);
    override_channels(settings->deviation, opts->deviation);
}

static abr_model_options placement(const options *opts)
{
    abr_model_options model_options = ABR_INIT(abr_model_options);
    model_options.backend = opts->backend;
    model_options.provider_options = opts->provider_options;
    model_options.device = opts->device;
    model_options.precision = opts->precision;
    return model_options;
}

static void note_fallback(const char *path, const abr_model_info *info)
{
    if (info->native_problem)
        console_complain("%s runs in %s, as %s: %s", path, info->kernels, info->backend, info->native_problem);
}

static bool load_secondary(loaded_secondary *to, abr_engine *engine, const nvinfer_config *config, const options *opts,
                           GError **error)
{
    abr_error cause;
    abr_model_options model_options = placement(opts);
    nvinfer_config_model_options(config, &model_options);
    to->model = abr_model_load(engine, nvinfer_config_model_path(config), &model_options, &cause);
    if (!to->model)
        return fail_library(error, &cause);
    note_fallback(nvinfer_config_model_path(config), abr_model_describe(to->model));
    to->recipe = recipe_create(config, to->model, error);
    return to->recipe;
}

static bool follow_configs(loaded_model *loaded, const options *opts, GError **error)
{
    loaded->recipe = recipe_create(opts->primary, loaded->model, error);
    if (!loaded->recipe)
        return false;
    loaded->settings = *recipe_settings(loaded->recipe);
    loaded->secondary_count = opts->secondaries->len;
    loaded->secondaries = g_new0(loaded_secondary, loaded->secondary_count);
    for (guint i = 0; i < loaded->secondary_count; i++)
        if (!load_secondary(&loaded->secondaries[i], loaded->engine, opts->secondaries->pdata[i], opts, error))
            return false;
    return true;
}

static bool load(loaded_model *loaded, const options *opts, bool describe_only, abr_span_fn *on_span, void *context,
                 GError **error)
{
    abr_error cause;
    abr_engine_options engine_options = ABR_INIT(abr_engine_options);
    engine_options.threads = opts->threads;
    engine_options.state_limit_bytes = (size_t)opts->state_limit_mb * 1000000;
    engine_options.on_span = on_span;
    engine_options.span_context = context;
    *loaded =
        (loaded_model){ .engine = abr_engine_create(&engine_options, &cause), .settings = ABR_INIT(abr_settings) };
    if (!loaded->engine)
        return fail_library(error, &cause);

    abr_model_options model_options = placement(opts);
    model_options.layout = (abr_layout)opts->layout;
    model_options.labels_path = opts->labels;
    model_options.describe_only = describe_only;
    if (opts->primary)
        nvinfer_config_model_options(opts->primary, &model_options);
    const int64_t start_ns = abr_now_ns();
    loaded->model = abr_model_load(loaded->engine, opts->model, &model_options, &cause);
    loaded->load_ns = abr_now_ns() - start_ns;
    if (!loaded->model)
        return fail_library(error, &cause);

    loaded->info = abr_model_describe(loaded->model);
    if (!describe_only)
        note_fallback(opts->model, loaded->info);
    loaded->gpu = loaded->info->device_name;
    pinning_serve(loaded->model, opts->pin_limit_mb);
    abr_model_settings(loaded->model, &loaded->settings);
    if (opts->primary && !follow_configs(loaded, opts, error))
        return false;
    override_settings(&loaded->settings, opts);
    loaded->confidence = loaded->settings.confidence;
    if (opts->track)
        loaded->settings.confidence = MIN(loaded->confidence, TRACKER_LOW_SCORE);
    return !opts->size || loaded_model_resize(loaded, &g_array_index(opts->size, double, 0), error);
}

bool loaded_model_resize(loaded_model *loaded, const double size[2], GError **error)
{
    const abr_model_info *info = loaded->info;
    loaded->settings.height = (int)size[0];
    loaded->settings.width = (int)size[1];
    const bool resized = loaded->settings.height != info->height || loaded->settings.width != info->width;
    if (resized && info->height && !info->free_size)
        return fail_usage(error, "--size is for models that leave their size open, and this one takes only %dx%d",
                          info->height, info->width);
    return true;
}

float loaded_model_gamma(const loaded_model *loaded)
{
    float gamma = abr_model_gamma(loaded->model, &loaded->settings);
    for (const loaded_secondary *s = loaded->secondaries; s && s < loaded->secondaries + loaded->secondary_count; s++)
        gamma = MIN(gamma, abr_model_gamma(s->model, recipe_settings(s->recipe)));
    return gamma;
}

bool load_model(loaded_model *loaded, const options *opts, bool describe_only, GError **error)
{
    return load(loaded, opts, describe_only, NULL, NULL, error);
}

bool load_model_watched(loaded_model *loaded, const options *opts, abr_span_fn *on_span, void *context, GError **error)
{
    return load(loaded, opts, false, on_span, context, error);
}

char *loaded_model_hardware(const loaded_model *loaded)
{
    const phrase threads = prose_count(abr_engine_threads(loaded->engine), "thread");
    return g_strdup_printf("%s, %s kernels", loaded->gpu ? loaded->info->device_name : threads.text,
                           loaded->info->kernels);
}

void loaded_model_clear(loaded_model *loaded)
{
    pinning_serve(NULL, 0);
    for (guint i = 0; i < loaded->secondary_count; i++) {
        recipe_unref(loaded->secondaries[i].recipe);
        abr_model_destroy(loaded->secondaries[i].model);
    }
    g_free(loaded->secondaries);
    recipe_unref(loaded->recipe);
    abr_model_destroy(loaded->model);
    abr_engine_destroy(loaded->engine);
}
