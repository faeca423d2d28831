/* All that the element's properties decide, with the model loaded. It never changes: new properties make a new one, and
 * each frame keeps the one that it began with. Reference-counted. */
#ifndef GST_INFER_SETUP_H
#define GST_INFER_SETUP_H

#include "media/bayer.h"
#include "models.h"
#include "pipeline/nvinfer/recipe.h"

typedef struct {
    shared_model *shared;
    recipe *recipe;
    abr_settings settings;
    float confidence; /* For reporting. The settings' own is lower while tracking. */
    bayer_options bayer;
    abr_stream_options stream; /* Without its callback, depth and liveness. */
    abr_incremental incremental;
    bool track, drops, always_live, recounts_at_end, recounts_at_flush;
    int first_camera;
    int64_t trial_ns;    /* What a frame took on the idle engine. */
    GPtrArray *warnings; /* Of strings, for the user. */
} setup;

/* The caller owns the result. */
setup *setup_create(const GstStructure *properties, GError **error);
setup *setup_ref(setup *s);
void setup_unref(setup *s); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(setup, setup_unref)

/* The caller owns the result, and keeps `s` until it has destroyed it. */
abr_stream *setup_open_stream(const setup *s, int depth, bool live, abr_result_fn *on_result, void *context,
                              GError **error);

#endif
