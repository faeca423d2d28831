#include "trial.h"

/* Lets the workers fall asleep before each tick, as they do between real triggers. */
#define PAUSE_US 300

static void on_result(abr_result *result, void *context)
{
    trial_camera *camera = context;
    camera->latest = *abr_result_describe(result);
    if (camera->latest.error)
        camera->failure = *camera->latest.error;
    camera->latest.error = NULL;
    if (camera->latest.device) {
        camera->device = *camera->latest.device;
        camera->latest.device = &camera->device;
    }
}

static bool open_streams(trial *r, GError **error)
{
    static int groups;
    abr_stream_options stream_options = ABR_INIT(abr_stream_options);
    stream_options.on_result = on_result;
    stream_options.incremental = r->setup.incremental;
    stream_options.group = ++groups;
    for (trial_camera *camera = r->cameras; camera != r->cameras + r->count; camera++) {
        stream_options.context = camera;
        camera->stream = abr_stream_create(r->setup.cascade->model, &stream_options, &camera->failure);
        if (!camera->stream)
            return fail_library(error, &camera->failure);
    }
    return true;
}

trial *trial_create(const trial_setup *setup, abr_arrangement arrangement, int cameras, GError **error)
{
    trial *r = g_malloc0(sizeof *r + cameras * sizeof *r->cameras);
    r->setup = *setup;
    r->arrangement = arrangement;
    r->count = cameras;
    if (open_streams(r, error) && trial_tick(r, error))
        return r;
    trial_destroy(r);
    return NULL;
}

void trial_destroy(trial *r)
{
    for (int i = 0; r && i < r->count; i++)
        abr_stream_destroy(r->cameras[i].stream);
    g_free(r);
}

static bool submit(const trial *r, int camera, int64_t release_ns, abr_error *cause)
{
    const picture *pic = preload_picture(r->setup.preloaded, camera, r->next_frame);
    if (pic->after_break)
        abr_stream_reset(r->cameras[camera].stream);
    const abr_frame frame = pic->frame;
    abr_request request = ABR_INIT(abr_request);
    request.frame = &frame;
    request.settings = &r->setup.cascade->settings;
    request.capture_ns = release_ns;
    return abr_stream_submit(r->cameras[camera].stream, &request, cause);
}

bool trial_tick(trial *r, GError **error)
{
    abr_error cause;
    if (!abr_engine_arrange(r->setup.cascade->engine, r->arrangement, &cause))
        return fail_library(error, &cause);
    g_usleep(PAUSE_US);
    const int64_t release_ns = abr_now_ns();
    for (int i = 0; i < r->count; i++)
        if (!submit(r, i, release_ns, &cause))
            return fail_library(error, &cause);
    r->next_frame++;
    r->tick_ns = 0;
    for (const trial_camera *camera = r->cameras; camera != r->cameras + r->count; camera++) {
        abr_stream_drain(camera->stream);
        if (camera->failure.code != ABR_OK)
            return fail_library(error, &camera->failure);
        r->tick_ns = MAX(r->tick_ns, (double)camera->latest.total_ns);
    }
    return true;
}

bool trial_was_refused(const trial *r)
{
    for (int i = 0; i < r->count; i++)
        if (r->cameras[i].latest.refused_state_bytes)
            return true;
    return false;
}
