#include "camera.h"

#include "media/pinned.h"
#include "report/format.h"
#include "util/files.h"
#include "util/npy.h"
#include "util/secrets.h"

#include <unistd.h>

/* Bounds memory: a live pipeline accepts every frame, and each may keep its picture until its result arrives. */
#define MOST_HELD_PICTURES 64

/* Goes with a frame through the pipeline. */
typedef struct {
    frame_times times;
    picture *picture; /* Only if it is wanted afterwards. */
} frame_context;

void site_abort(site_state *run, GError *error)
{
    GError *none = NULL;
    if (!atomic_compare_exchange_strong(&run->fatal, &none, error))
        g_error_free(error);
    g_cancellable_cancel(run->stop);
}

static void abort_for(site_state *run, const abr_error *cause)
{
    GError *error = NULL;
    fail_library(&error, cause);
    site_abort(run, error);
}

G_GNUC_PRINTF(2, 3) static void camera_log(const camera *cam, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args), *title = format_camera(cam->run->opts, cam->number);
    va_end(args);
    options_log(cam->run->opts, "%s, %s: %s", title, cam->name, message);
}

static void report_damage(camera *cam, const char *message)
{
    cam->run->damaged = true;
    camera_log(cam, "%s", message);
}

static void handle_failure(camera *cam, int64_t index, const abr_error *cause)
{
    if (cause->code == ABR_DROPPED || cause->code == ABR_CANCELLED)
        return;
    if (cause->code == ABR_BAD_ARGUMENT || cause->code == ABR_NO_DEVICE) {
        /* Pictures are checked as they are made, so the options or the device are at fault, and for every camera. */
        abort_for(cam->run, cause);
    } else if (source_images(cam->source) || !atomic_exchange(&cam->broken, true)) {
        g_autofree char *message = g_strdup_printf("frame %" G_GINT64_FORMAT ": %s", index, cause->message);
        report_damage(cam, message);
    }
}

static void warn_of_refusal(const camera *cam, size_t wanted_bytes)
{
    const int limit_mb = cam->run->opts->state_limit_mb;
    g_autofree char *limit = limit_mb ? g_strdup_printf("%d MB", limit_mb) : g_strdup("a quarter of the memory");
    camera_log(cam,
               "runs dense, since its %.1f MB of state would pass the limit for all cameras, %s: "
               "raise --state-limit%s",
               wanted_bytes / 1e6, limit, cam->run->cascade->gpu ? ", unless the device's memory is full" : "");
}

static void explain_dense_run(camera *cam, const abr_result_info *info)
{
    if (info->dense_was_quicker && !atomic_exchange(&cam->run->dense_explained, true))
        options_log(cam->run->opts,
                    "frames run dense while that is quicker: --incremental pays only once the cameras fill %s",
                    cam->run->cascade->info->device);
    if (info->refused_state_bytes && !cam->state_refused) {
        cam->state_refused = true;
        warn_of_refusal(cam, info->refused_state_bytes);
    }
}

static void frame_context_free(frame_context *frame)
{
    g_clear_pointer(&frame->picture, picture_unref);
    g_free(frame);
}

static bool save_outputs(const camera *cam, abr_detections *found, GError **error)
{
    g_autofree char *folder = g_strdup_printf("%s/camera-%d", cam->run->opts->outputs, cam->number);
    g_autofree char *prefix = g_strdup_printf("%06" G_GINT64_FORMAT "-", found->info.frame);
    found->output_files = g_ptr_array_new_with_free_func(g_free);
    bool saved = file_make_folder(folder, error);
    const abr_tensor *tensor;
    for (size_t i = 0; saved && (tensor = abr_result_output(found->info.result, i)); i++) {
        g_ptr_array_add(found->output_files, npy_path(folder, prefix, tensor->name));
        saved = npy_write(found->output_files->pdata[i], tensor, error);
    }
    return saved;
}

static void deliver(camera *cam, abr_detections *found, picture *pic)
{
    site_state *run = cam->run;
    GError *error = NULL;
    abr_error cause;
    if ((run->opts->outputs && found->info.result && !save_outputs(cam, found, &error)) ||
        (run->how.on_frame && !run->how.on_frame(found, pic, run->how.context, &cause) &&
         !fail_library(&error, &cause)) ||
        (run->saver && !run->fatal && !saver_add(run->saver, cam->index, pic, found, &error)))
        site_abort(run, error);
}

static void on_frame(abr_detections *found, void *context)
{
    camera *cam = context;
    site_state *run = cam->run;
    frame_context *frame = found->info.user;
    abr_result *result = found->info.result;
    const abr_result_info *info = result ? abr_result_describe(result) : NULL;
    frame->times.answered_ns = found->detected_ns;
    if (found->info.error)
        handle_failure(cam, found->info.frame, found->info.error);
    if (!info || !info->error)
        deliver(cam, found, frame->picture);
    if (!info) {
        cam->passed++;
    } else if (!info->error) {
        if (run->verifier)
            verifier_offer(run->verifier, cam->index, cam->live, frame->picture, result);
        explain_dense_run(cam, info);
        cam->latest_total_ns = info->total_ns;
    }
    frame->times.written_ns = abr_now_ns();
    if (result)
        monitor_result(run->monitor, &frame->times, result);
    frame_context_free(frame);
    cam->unanswered--;
}

void camera_init(camera *cam, site_state *run, int index)
{
    cam->run = run;
    cam->index = index;
    cam->number = run->opts->camera_numbers[index];
    cam->name = secrets_sanitize(run->opts->sources[index]);
}

static void enter_source(camera *cam)
{
    cam->entered_ns = abr_now_ns();
    cam->reader = READER_IN_SOURCE;
}

static void leave_source(camera *cam)
{
    while (!atomic_compare_exchange_strong(&cam->reader, &(reader_place){ READER_IN_SOURCE }, READER_AWAY))
        pause();
}

void camera_open(camera *cam, int decoder_threads)
{
    const options *opts = cam->run->opts;
    g_autoptr(GError) error = NULL;
    enter_source(cam);
    source *src = source_open(opts->sources[cam->index], cam->run->cascade, decoder_threads, &error);
    leave_source(cam);
    cam->source = src;
    cam->live = src && source_kind_of(src) == SOURCE_LIVE;
    if (!src)
        report_damage(cam, error->message);
}

void camera_attach(camera *cam, int depth)
{
    site_state *run = cam->run;
    if (!cam->source || cam->pipeline)
        return;
    const bool listed = run->opts->source_list || run->opts->shard.count;
    const abr_pipeline_options how = { sizeof how,
                                       on_frame,
                                       cam,
                                       cam->number,
                                       .source = listed ? cam->name : NULL,
                                       .live = cam->live,
                                       .depth = cam->live ? 1 : depth };
    abr_error cause;
    if (!(cam->pipeline = abr_pipeline_create(run->cascade, &how, &cause)))
        abort_for(run, &cause);
}

void camera_hang_up(camera *cam)
{
    if (!cam->source)
        return;
    enter_source(cam);
    source_hang_up(cam->source);
    leave_source(cam);
}

void camera_end(camera *cam)
{
    camera_drain(cam);
    g_clear_pointer(&cam->pipeline, abr_pipeline_destroy);
    GError *error = NULL;
    if (cam->run->saver && !saver_end_camera(cam->run->saver, cam->index, &error))
        site_abort(cam->run, error);
}

void camera_close(camera *cam, bool with_source)
{
    g_clear_pointer(&cam->pipeline, abr_pipeline_destroy);
    g_queue_clear_full(&cam->preloaded, (GDestroyNotify)picture_unref);
    if (with_source)
        source_close(cam->source);
    g_free(cam->outage);
    g_free(cam->name);
}

void camera_report_stall(camera *cam)
{
    const int timeout_ms = cam->run->opts->reconnect.timeout_ms;
    if (!timeout_ms || cam->stall_reported || cam->reader != READER_IN_SOURCE || cam->live ||
        abr_now_ns() - cam->entered_ns < timeout_ms * (int64_t)GST_MSECOND)
        return;
    cam->stall_reported = true;
    camera_log(cam, "no frame came for %.10g s; still waiting", timeout_ms / 1e3);
}

bool camera_abandon(camera *cam)
{
    return atomic_compare_exchange_strong(&cam->reader, &(reader_place){ READER_IN_SOURCE }, READER_ABANDONED);
}

static picture *read_source(camera *cam, GError **error)
{
    source *src = cam->source;
    GCancellable *stop = cam->run->stop;
    enter_source(cam);
    picture *pic = source_next(src, cam->pipeline, stop, error);
    leave_source(cam);
    return pic;
}

/* An outage that keeps its cause is logged only once. */
static void note_fault(camera *cam, const GError *error)
{
    g_autofree char *cause = secrets_sanitize(error->message);
    monitor_connection(cam->run->monitor, cam->index, cause);
    cam->up = false;
    if (!failure_is_outage(error)) {
        report_damage(cam, cause);
    } else if (g_strcmp0(cause, cam->outage) != 0) {
        cam->down_since_ns = cam->outage ? cam->down_since_ns : abr_now_ns();
        camera_log(cam, "%s; trying again", cause);
        g_free(cam->outage);
        cam->outage = g_steal_pointer(&cause);
    }
}

static void note_connected(camera *cam)
{
    monitor_connection(cam->run->monitor, cam->index, NULL);
    cam->up = true;
    if (cam->outage)
        camera_log(cam, "connected after %.1f s", (abr_now_ns() - cam->down_since_ns) / 1e9);
    g_clear_pointer(&cam->outage, g_free);
}

static picture *decode_next(camera *cam)
{
    while (cam->source) {
        g_autoptr(GError) error = NULL;
        picture *pic = read_source(cam, &error);
        if (!error) {
            cam->decoded += pic != NULL;
            return pic;
        }
        note_fault(cam, error);
    }
    return NULL;
}

void camera_preload(camera *cam, int64_t *budget)
{
    for (picture *pic; (pic = decode_next(cam));) {
        /* A hardware decoder has only a few buffers, and would wait for ever to get one back. */
        *budget -= (int64_t)picture_detach(pic);
        g_queue_push_tail(&cam->preloaded, pic);
        if (*budget < 0) {
            g_autofree char *title = format_camera(cam->run->opts, cam->number);
            GError *error = NULL;
            fail(&error,
                 "--preload passed its limit of %d MB at frame %" G_GINT64_FORMAT
                 " of %s: give fewer --frames, or raise --preload-limit",
                 cam->run->opts->preload_limit_mb, pic->index, title);
            site_abort(cam->run, error);
        }
    }
}

picture *camera_next(camera *cam)
{
    if (cam->broken)
        return NULL;
    if (cam->preloaded.length && !g_cancellable_is_cancelled(cam->run->stop))
        return g_queue_pop_head(&cam->preloaded);
    const int64_t asked_ns = abr_now_ns();
    picture *pic = decode_next(cam);
    if (pic) {
        if (pic->shared)
            pinning_notice(pic->shared);
        pic->asked_ns = asked_ns;
        pic->decoded_ns = abr_now_ns();
        if (cam->live && !cam->up)
            note_connected(cam);
    }
    return pic;
}

static void release_picture(void *pic)
{
    picture_unref(pic);
}

/* Takes `pic`. */
static void submit(camera *cam, picture *pic, bool keep, int64_t capture_ns)
{
    const bool runs = pic->fate == ABR_FRAME_RUNS;
    abr_frame pixels = pic->frame;
    pixels.release = release_picture;
    pixels.owner = pic;
    frame_context *frame = g_new(frame_context, 1);
    *frame = (frame_context){ { cam->index, pic->index, pic->asked_ns, pic->decoded_ns, .submitted_ns = abr_now_ns() },
                              keep ? picture_ref(pic) : NULL };
    const abr_pipeline_input input = { sizeof input, runs ? &pixels : NULL, pic->index, pic->pts_ns, capture_ns,
                                       pic->file,    .user = frame };
    cam->unanswered++;
    abr_error cause;
    const bool accepted = abr_pipeline_submit(cam->pipeline, &input, &cause);
    if (!accepted) {
        cam->unanswered--;
        monitor_frame_lost(cam->run->monitor, cam->index);
        handle_failure(cam, input.index, &cause);
        frame_context_free(frame);
    }
    if (!accepted || !runs)
        picture_unref(pic);
}

void camera_submit(camera *cam, picture *pic, int64_t capture_ns)
{
    const site_state *run = cam->run;
    for (int64_t i = 0; i < pic->missed; i++) {
        monitor_frame_in(run->monitor, cam->index);
        monitor_frame_lost(cam->run->monitor, cam->index);
    }
    if (pic->after_break)
        abr_pipeline_reset(cam->pipeline);
    if (pic->fate == ABR_FRAME_SKIPPED) {
        monitor_frame_skipped(run->monitor, cam->index);
        picture_unref(pic);
        return;
    }
    const bool runs = pic->fate == ABR_FRAME_RUNS;
    const bool keep = run->saver || run->how.images || (runs && run->verifier);
    const bool held = keep || (runs && run->cascade->stages->len > 1);
    const bool overfull = (held || !runs) && cam->live && cam->unanswered >= MOST_HELD_PICTURES;
    if (runs || overfull)
        monitor_frame_in(run->monitor, cam->index);
    if (overfull) {
        monitor_frame_lost(cam->run->monitor, cam->index);
        picture_unref(pic);
        return;
    }
    /* A camera has only a few buffers, and cannot be opened again while one of them is held. A pipeline's
     * decoder may have as few, and the caller may keep its images for any time. */
    if ((held && cam->live) || (run->how.images && source_kind_of(cam->source) == SOURCE_STREAM))
        picture_detach(pic);
    if (runs)
        pipeline_warm_up(cam->pipeline, &pic->frame);
    submit(cam, pic, keep, capture_ns);
}

void camera_drain(camera *cam)
{
    if (cam->pipeline)
        abr_pipeline_drain(cam->pipeline);
}
