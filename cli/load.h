/* The model that the options describe, with its engine and its settings for frames. */
#ifndef CLI_LOAD_H
#define CLI_LOAD_H

#include "options.h"

typedef struct recipe recipe;

typedef struct {
    abr_model *model;
    recipe *recipe;
} loaded_secondary;

typedef struct {
    abr_engine *engine;
    abr_model *model;
    const abr_model_info *info;
    abr_settings settings; /* The model's own, overridden by the options. */
    float confidence;      /* What an object must pass to be reported. With --track, the settings have a lower one. */
    recipe *recipe;        /* NULL without --config. */
    loaded_secondary *secondaries;
    guint secondary_count;
    int64_t load_ns;
    bool gpu;
} loaded_model;

/* Clear `loaded` afterwards, whether this succeeds or not. */
bool load_model(loaded_model *loaded, const options *opts, bool describe_only, GError **error);
/* The same, with an engine that tells `on_span`, which may be NULL, of its workers' time. */
bool load_model_watched(loaded_model *loaded, const options *opts, abr_span_fn *on_span, void *context, GError **error);
/* Sets the height and the width, as --size does. */
bool loaded_model_resize(loaded_model *loaded, const double size[2], GError **error);
/* The default for mosaics. A picture is developed once, for all its models and for drawing, so the least counts. */
float loaded_model_gamma(const loaded_model *loaded);
/* The caller owns the result, such as "2 threads, avx2 kernels", or a GPU's name and its kernels. */
char *loaded_model_hardware(const loaded_model *loaded);
void loaded_model_clear(loaded_model *loaded);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(loaded_model, loaded_model_clear)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(abr_result, abr_result_unref)

#endif
