#include "setup.h"

#include "pipeline/tracker.h"
#include "properties.h"

#include <math.h>

#define LEAST_GAIN 0.001
#define MOST_GAIN 1000

static bool read_layout(const char *name, abr_layout *layout, GError **error)
{
    if (!name)
        return true;
    g_autoptr(GString) known = g_string_new(NULL);
    for (*layout = 0; abr_layout_name(*layout); ++*layout) {
        if (g_str_equal(name, abr_layout_name(*layout)))
            return true;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", abr_layout_name(*layout));
    }
    return fail(error, "layout '%s' is not one of %s", name, known->str);
}

static bool open_model(setup *s, const GstStructure *given, const nvinfer_config *config, const char *device,
                       GError **error)
{
    abr_model_options options = ABR_INIT(abr_model_options);
    options.device = device;
    options.backend = property_text(given, "backend");
    options.precision = property_text(given, "precision");
    options.provider_options = property_text(given, "provider-options");
    if (!read_layout(property_text(given, "layout"), &options.layout, error))
        return false;
    nvinfer_config_model_options(config, &options);
    s->shared = shared_model_open(nvinfer_config_model_path(config), &options, property_int(given, "threads"), error);
    return s->shared;
}

static bool place_model(setup *s, const GstStructure *given, const nvinfer_config *config, GError **error)
{
    const char *device = property_text(given, "device");
    if (device || !gst_structure_has_field(given, "gpu-id"))
        return open_model(s, given, config, device, error);
    if (property_int(given, "gpu-id"))
        return open_model(s, given, config, "cuda", error);
    /* Pipelines from DeepStream say gpu-id=0 as a matter of course, and are tried on machines that have no GPU. */
    g_autoptr(GError) cause = NULL;
    if (open_model(s, given, config, "cuda", &cause))
        return true;
    g_ptr_array_add(s->warnings,
                    g_strdup_printf("gpu-id=0 is ignored, and the CPU runs the model: %s", cause->message));
    return open_model(s, given, config, NULL, error);
}

static bool load(setup *s, const GstStructure *given, const nvinfer_config *config, GError **error)
{
    const char *path = nvinfer_config_model_path(config);
    if (!path)
        return fail(error, "there is no model: set model, or config-file-path to a file with an onnx-file");
    if (!place_model(s, given, config, error))
        return false;

    const int threads = property_int(given, "threads");
    const abr_model_info *info = abr_model_describe(s->shared->model);
    if (info->native_problem)
        g_ptr_array_add(s->warnings, g_strdup_printf("%s runs in %s: %s", path, info->kernels, info->native_problem));
    if (threads && threads != s->shared->threads)
        g_ptr_array_add(s->warnings, g_strdup_printf("threads=%d is ignored: the engine is running with %d", threads,
                                                     s->shared->threads));
    return (s->recipe = recipe_create(config, s->shared->model, error)) != NULL;
}

static bool read_sensor(bayer_options *bayer, const GstStructure *given, GError **error)
{
    *bayer = (bayer_options){ property_int(given, "bayer-stride"), property_int(given, "bayer-shift"),
                              property_real(given, "black-level"), .gamma = property_real(given, "gamma") };
    if (bayer->gamma > 0 && bayer->gamma < 1)
        return fail(error, "gamma is %g, and must be from 1 to 4", bayer->gamma);
    const char *balance = property_text(given, "white-balance");
    if (!balance)
        return true;
    bayer->gains = g_array_new(FALSE, FALSE, sizeof(double));
    char *end = (char *)balance;
    for (int i = 0; i < 3; i++, end++) {
        const double gain = g_ascii_strtod(end, &end);
        if (!(gain >= LEAST_GAIN && gain <= MOST_GAIN) || *end != (i < 2 ? ',' : '\0'))
            return fail(error, "white-balance '%s' is not three gains from %g to %d, such as 1.8,1,1.5", balance,
                        LEAST_GAIN, MOST_GAIN);
        g_array_append_val(bayer->gains, gain);
    }
    return true;
}

static void read_settings(setup *s, const GstStructure *given)
{
    const double confidence = property_real(given, "confidence"), iou = property_real(given, "iou");
    s->settings = *recipe_settings(s->recipe);
    s->confidence = confidence < 0 ? s->settings.confidence : (float)confidence;
    s->track = property_int(given, "track") && !recipe_is_secondary(s->recipe);
    s->settings.confidence = s->track ? MIN(s->confidence, TRACKER_LOW_SCORE) : s->confidence;
    if (iou >= 0)
        s->settings.iou = (float)iou;
}

static bool read_scheduling(setup *s, const GstStructure *given, GError **error)
{
    s->drops = property_int(given, "drop-frames");
    s->always_live = property_int(given, "live-source");
    s->recounts_at_end = property_int(given, "frame-num-reset-on-eos");
    s->recounts_at_flush = property_int(given, "frame-num-reset-on-stream-reset");
    s->first_camera = property_int(given, "first-camera");
    s->stream = (abr_stream_options)ABR_INIT(abr_stream_options);
    s->stream.deadline_ns = (int64_t)ceil(property_real(given, "deadline") * 1e6);
    s->stream.priority = property_int(given, "priority");
    /* Crops differ from one request to the next, and do not come on the trigger. */
    if (recipe_is_secondary(s->recipe))
        return true;
    const int group = property_int(given, "group");
    s->stream.group = group ? group : property_int(given, "sync-inputs");
    if (!property_int(given, "incremental"))
        return true;
    s->incremental = (abr_incremental)ABR_INIT(abr_incremental);
    s->incremental.tolerance = (float)property_real(given, "tolerance");
    s->incremental.lifetime = property_int(given, "lifetime");
    s->stream.incremental = &s->incremental;
    const char *problem = abr_model_describe(s->shared->model)->incremental_problem;
    return !problem || fail(error, "%s", problem);
}

/* Not an error, since properties that belong together may be set one by one while playing. */
static void warn_of_unused(setup *s, const GstStructure *given)
{
    const bool secondary = recipe_is_secondary(s->recipe);
    const char *device = property_text(given, "device");
    g_autofree char *gpu = g_strdup_printf("cuda:%d", property_int(given, "gpu-id"));
    const struct {
        bool holds;
        const char *reason, *names[6];
    } cases[] = {
        { secondary, "by a secondary", { "track", "incremental", "interval", "group", "sync-inputs" } },
        { !secondary, "by a primary", { "infer-on-gie-id", "infer-on-class-ids" } },
        { !property_int(given, "incremental"), "without incremental", { "tolerance", "lifetime" } },
        { device && !g_str_equal(abr_model_describe(s->shared->model)->device, gpu),
          "beside that device",
          { "gpu-id" } },
        { abr_model_describe(s->shared->model)->layout == ABR_LAYOUT_RAW && !property_text(given, "config-file-path"),
          "with layout=raw",
          { "confidence", "iou", "track", "labels", "filter-out-class-ids" } },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        for (const char *const *name = cases[i].names; cases[i].holds && *name; name++)
            if (property_is_changed(given, *name))
                g_ptr_array_add(s->warnings, g_strdup_printf("%s is ignored %s", *name, cases[i].reason));
}

/* The first run plans, and on a GPU compiles, so the second is timed. */
static bool try_out(setup *s, GError **error)
{
    abr_frame black = ABR_INIT(abr_frame);
    black.format = ABR_FORMAT_GRAY8;
    black.strides[0] = black.width = s->settings.width;
    black.height = s->settings.height;
    g_autofree uint8_t *pixels = g_malloc0_n(black.width, black.height);
    black.planes[0] = pixels;
    abr_request request = ABR_INIT(abr_request);
    request.frame = &black;
    request.settings = &s->settings;
    for (int run = 0; run < 2; run++) {
        abr_error cause;
        abr_result *result = abr_model_run(s->shared->model, &request, &cause);
        if (!result)
            return fail_library(error, &cause);
        s->trial_ns = abr_result_describe(result)->total_ns;
        abr_result_unref(result);
    }
    return true;
}

setup *setup_create(const GstStructure *properties, GError **error)
{
    g_autoptr(setup) s = g_atomic_rc_box_new0(setup);
    s->warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(nvinfer_config) config = properties_to_config(properties, error);
    if (!config || !read_sensor(&s->bayer, properties, error) || !load(s, properties, config, error))
        return NULL;
    for (size_t i = 0; nvinfer_config_warning(config, i); i++)
        g_ptr_array_add(s->warnings, g_strdup(nvinfer_config_warning(config, i)));
    read_settings(s, properties);
    warn_of_unused(s, properties);
    s->bayer.gamma = s->bayer.gamma ? s->bayer.gamma : abr_model_gamma(s->shared->model, &s->settings);
    return read_scheduling(s, properties, error) && try_out(s, error) ? g_steal_pointer(&s) : NULL;
}

setup *setup_ref(setup *s)
{
    return g_atomic_rc_box_acquire(s);
}

static void setup_clear(void *data)
{
    setup *s = data;
    g_ptr_array_unref(s->warnings);
    g_clear_pointer(&s->bayer.gains, g_array_unref);
    recipe_unref(s->recipe);
    shared_model_unref(s->shared);
}

void setup_unref(setup *s)
{
    if (s)
        g_atomic_rc_box_release_full(s, setup_clear);
}

abr_stream *setup_open_stream(const setup *s, int depth, bool live, abr_result_fn *on_result, void *context,
                              GError **error)
{
    abr_stream_options options = s->stream;
    options.depth = depth;
    options.live = live;
    options.on_result = on_result;
    options.context = context;
    abr_error cause;
    abr_stream *stream = abr_stream_create(s->shared->model, &options, &cause);
    if (!stream)
        fail_library(error, &cause);
    return stream;
}
