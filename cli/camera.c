#include "camera.h"

#include "console.h"
#include "lines.h"
#include "media/pinned.h"

#include <math.h>
#include <unistd.h>

/* A ticket holds its picture until the answer, even if it is dropped, and a live stream never pushes back. */
#define MOST_HELD_PICTURES 64

/* Goes with a request, and comes back with its result. */
typedef struct ticket {
    record_head head;
    watched_frame way;
    int width, height;
    bool after_break;
    picture *picture; /* Only with --save, --verify or secondaries. */
    GQueue followers; /* Of tickets: the frames after it that `interval` skips. */
} ticket;

void run_abort(run_state *run, GError *error)
{
    GError *none = NULL;
    if (!atomic_compare_exchange_strong(&run->fatal, &none, error))
        g_error_free(error);
    g_cancellable_cancel(run->stop);
}

static void abort_for(run_state *run, const abr_error *cause)
{
    GError *error = NULL;
    fail_library(&error, cause);
    run_abort(run, error);
}

static void report(camera *cam, const char *message)
{
    cam->run->damaged = true;
    console_complain("camera %d, %s: %s", cam->number, cam->name, message);
}

static void judge_failure(camera *cam, int64_t index, const abr_error *cause)
{
    if (cause->code == ABR_DROPPED || cause->code == ABR_CANCELLED)
        return;
    if (cause->code == ABR_BAD_ARGUMENT || cause->code == ABR_NO_DEVICE) {
        /* Pictures are checked as they are made, so the options or the device are at fault, and for every camera. */
        abort_for(cam->run, cause);
    } else if (source_images(cam->source) || !atomic_exchange(&cam->broken, true)) {
        g_autofree char *message = g_strdup_printf("frame %" G_GINT64_FORMAT ": %s", index, cause->message);
        report(cam, message);
    }
}

static void count(camera_times *times, const abr_result_info *info)
{
    if (times->total.count == 0)
        times->first_capture_ns = info->capture_ns;
    times->last_result_ns = MAX(times->last_result_ns, info->capture_ns + info->total_ns);
    times->latest_total_ns = info->total_ns;
    histogram_add(&times->total, info->total_ns);
    times->queue_ns += info->queue_ns;
    times->pre_ns += info->pre_ns;
    times->infer_ns += info->infer_ns;
    times->post_ns += info->post_ns;
}

static void warn_of_refusal(const camera *cam, size_t wanted_bytes)
{
    const int limit_mb = cam->run->opts->state_limit_mb;
    g_autofree char *limit = limit_mb ? g_strdup_printf("%d MB", limit_mb) : g_strdup("a quarter of the memory");
    console_complain("camera %d, %s: runs dense, since its %.1f MB of state would pass the limit for all cameras, %s: "
                     "raise --state-limit%s",
                     cam->number, cam->name, wanted_bytes / 1e6, limit,
                     cam->run->loaded->gpu ? ", unless the device's memory is full" : "");
}

static void count_savings(camera *cam, const abr_result *result)
{
    const abr_result_info *info = abr_result_describe(result);
    const abr_changes *changes = abr_result_changes(result);
    camera_savings *savings = &cam->savings;
    savings->work += info->work;
    savings->state_bytes = MAX(savings->state_bytes, info->state_bytes);
    if (changes)
        savings->noise = changes->noise;
    savings->quicker_dense += info->dense_was_quicker;
    if (info->dense_was_quicker && !atomic_exchange(&cam->run->dense_explained, true))
        console_complain("frames run dense while that is quicker: --incremental pays only once the cameras fill %s",
                         cam->run->loaded->info->device);
    if (info->refused_state_bytes && !savings->refused) {
        savings->refused = true;
        warn_of_refusal(cam, info->refused_state_bytes);
    }
}

static void ticket_free(ticket *job)
{
    g_clear_pointer(&job->picture, picture_unref);
    g_free(job);
}

static void write_frame(camera *cam, const ticket *job, abr_result *result, GArray *found)
{
    run_state *run = cam->run;
    const recipe *r = run->loaded->recipe;
    const bool with_outputs = !r || recipe_outputs_tensors(r) || run->opts->outputs;
    GError *error = NULL;
    if (!lines_write(&job->head, result, found, with_outputs, run->opts->outputs, &error) ||
        (run->saver && !run->fatal && !saver_add(run->saver, cam->index, job->picture, result, found, &error)))
        run_abort(run, error);
}

static void write_skipped(camera *cam, ticket *job)
{
    g_autoptr(GArray) nothing = findings_create();
    if (cam->tracker && job->after_break)
        tracker_reset(cam->tracker);
    write_frame(cam, job, NULL, nothing);
    cam->skipped++;
    ticket_free(job);
    cam->unanswered--;
}

static ticket *next_follower(camera *cam, ticket *job)
{
    g_mutex_lock(&cam->order);
    ticket *next = g_queue_pop_head(&job->followers);
    if (!next && cam->newest == job)
        cam->newest = NULL;
    g_mutex_unlock(&cam->order);
    return next;
}

/* Its line must follow those of the frames before it, which may still be running. */
static void skip(camera *cam, ticket *job)
{
    g_mutex_lock(&cam->order);
    ticket *leader = cam->newest;
    if (leader)
        g_queue_push_tail(&leader->followers, job);
    g_mutex_unlock(&cam->order);
    if (!leader)
        write_skipped(cam, job);
}

static void lead(camera *cam, ticket *job)
{
    g_mutex_lock(&cam->order);
    cam->newest = job;
    g_mutex_unlock(&cam->order);
}

/* The caller owns the result. */
static GArray *find(camera *cam, const ticket *job, const abr_result *result)
{
    const loaded_model *loaded = cam->run->loaded;
    GArray *found = findings_create();
    if (loaded->recipe)
        recipe_collect(loaded->recipe, result, job->width, job->height, found, NO_PARENT);
    else
        findings_add_result(found, result, 0);
    if (cam->tracker)
        tracker_follow(cam->tracker, job->head.frame, found, result,
                       loaded->recipe ? recipe_unique_id(loaded->recipe) : 0, loaded->confidence);
    if (cam->secondaries) {
        const abr_frame frame = picture_frame(job->picture);
        abr_error cause;
        if (!secondaries_run(cam->secondaries, &frame, found, &cause))
            judge_failure(cam, job->head.frame, &cause);
    }
    return found;
}

static void on_result(abr_result *result, void *context)
{
    camera *cam = context;
    run_state *run = cam->run;
    const abr_result_info *info = abr_result_describe(result);
    ticket *job = info->user;
    job->way.answered_ns = abr_now_ns();
    if (cam->tracker && job->after_break)
        tracker_reset(cam->tracker);
    if (info->error) {
        cam->lost[info->error->code != ABR_DROPPED ? LOSS_OTHER : info->late ? LOSS_DEADLINE : LOSS_REPLACED]++;
        judge_failure(cam, job->head.frame, info->error);
    } else {
        g_autoptr(GArray) found = find(cam, job, result);
        write_frame(cam, job, result, found);
        if (run->verifier)
            verifier_offer(run->verifier, cam->index, cam->live, job->picture, result);
        count(&cam->times, info);
        count_savings(cam, result);
        cam->late += info->late;
        cam->done++;
    }
    job->way.written_ns = abr_now_ns();
    watch_result(run->watch, &job->way, result);
    for (ticket *follower; (follower = next_follower(cam, job));)
        write_skipped(cam, follower);
    ticket_free(job);
    cam->unanswered--;
}

void camera_init(camera *cam, run_state *run, int index)
{
    cam->run = run;
    cam->index = index;
    cam->number = run->opts->camera_numbers[index];
    g_mutex_init(&cam->order);
    cam->name = console_sanitize(run->opts->sources[index]);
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
    source *src = source_open(opts->sources[cam->index], opts, decoder_threads, &error);
    leave_source(cam);
    cam->source = src;
    cam->live = src && source_kind_of(src) == SOURCE_LIVE;
    if (!src)
        report(cam, error->message);
}

void camera_attach(camera *cam, int depth)
{
    run_state *run = cam->run;
    if (!cam->source || cam->stream)
        return;
    cam->tracker = run->opts->track ? tracker_create() : NULL;
    abr_stream_options stream_options = ABR_INIT(abr_stream_options);
    stream_options.on_result = on_result;
    stream_options.context = cam;
    stream_options.live = cam->live;
    stream_options.depth = stream_options.live ? 1 : depth;
    stream_options.deadline_ns = (int64_t)ceil(options_for_camera(run->opts->deadlines_ms, cam->number) * 1e6);
    stream_options.priority = (int)options_for_camera(run->opts->priorities, cam->number);
    stream_options.group = run->opts->trigger_hz ? 1 : (int)options_for_camera(run->opts->groups, cam->number);
    abr_incremental incremental = ABR_INIT(abr_incremental);
    incremental.tolerance = (float)run->opts->tolerance;
    incremental.lifetime = run->opts->lifetime;
    stream_options.incremental = run->opts->tolerance == NOT_GIVEN ? NULL : &incremental;
    abr_error cause;
    cam->stream = abr_stream_create(run->loaded->model, &stream_options, &cause);
    if (!cam->stream)
        abort_for(run, &cause);
    GError *error = NULL;
    if (run->loaded->secondary_count && !(cam->secondaries = secondaries_create(run->loaded, &stream_options, &error)))
        run_abort(run, error);
}

void camera_hang_up(camera *cam)
{
    if (!cam->source)
        return;
    enter_source(cam);
    source_hang_up(cam->source);
    leave_source(cam);
}

static void detach(camera *cam)
{
    abr_stream_destroy(cam->stream);
    cam->stream = NULL;
    g_clear_pointer(&cam->secondaries, secondaries_destroy);
    g_clear_pointer(&cam->tracker, tracker_destroy);
}

void camera_end(camera *cam)
{
    camera_drain(cam);
    detach(cam);
    GError *error = NULL;
    if (cam->run->saver && !saver_end_camera(cam->run->saver, cam->index, &error))
        run_abort(cam->run, error);
}

void camera_close(camera *cam, bool with_source)
{
    detach(cam);
    g_mutex_clear(&cam->order);
    g_queue_clear_full(&cam->preloaded, (GDestroyNotify)picture_unref);
    if (with_source)
        source_close(cam->source);
    health_clear(&cam->health);
    g_free(cam->name);
}

void camera_report_stall(camera *cam)
{
    const int timeout_ms = cam->run->opts->patience.timeout_ms;
    if (!timeout_ms || cam->stall_reported || cam->reader != READER_IN_SOURCE || cam->live ||
        abr_now_ns() - cam->entered_ns < timeout_ms * (int64_t)GST_MSECOND)
        return;
    cam->stall_reported = true;
    console_complain("camera %d, %s: no frame came for %.10g s; still waiting", cam->number, cam->name,
                     timeout_ms / 1e3);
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
    picture *pic = source_next(src, stop, error);
    leave_source(cam);
    return pic;
}

static void note_fault(camera *cam, const GError *error)
{
    g_autofree char *cause = console_sanitize(error->message);
    if (cam->live)
        watch_connection(cam->run->watch, cam->index, cause);
    if (failure_is_outage(error)) {
        health_note_outage(&cam->health, cam->number, cam->name, cause);
        return;
    }
    cam->health.up = false;
    cam->health.faults++;
    report(cam, cause);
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
            GError *error = NULL;
            fail(&error,
                 "--preload passed its limit of %d MB at frame %" G_GINT64_FORMAT
                 " of camera %d: give fewer --frames, or raise --preload-limit",
                 cam->run->opts->preload_limit_mb, pic->index, cam->number);
            run_abort(cam->run, error);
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
        if (cam->live && !cam->health.up) {
            watch_connection(cam->run->watch, cam->index, NULL);
            health_note_up(&cam->health, cam->number, cam->name);
        }
    }
    return pic;
}

void camera_warm(camera *cam, const picture *pic)
{
    warm_for(&cam->warmth, cam->run->loaded, cam->run->opts->tolerance, pic);
}

static void take_in(camera *cam)
{
    cam->taken++;
    watch_frame_in(cam->run->watch, cam->index);
}

static void lose_unsubmitted(camera *cam)
{
    cam->lost[LOSS_OTHER]++;
    watch_frame_lost(cam->run->watch, cam->index);
}

static void release_picture(void *pic)
{
    picture_unref(pic);
}

/* Takes `job` and `pic`. */
static void submit(camera *cam, ticket *job, picture *pic, int64_t capture_ns)
{
    const loaded_model *loaded = cam->run->loaded;
    abr_frame frame = picture_frame(pic);
    frame.release = release_picture;
    frame.owner = pic;
    job->width = frame.width;
    job->height = frame.height;
    abr_request request = ABR_INIT(abr_request);
    request.frame = &frame;
    if (loaded->recipe)
        recipe_request(loaded->recipe, &frame, NULL, NO_PARENT, &request);
    request.settings = &loaded->settings;
    request.capture_ns = capture_ns ? MAX(capture_ns, cam->warmth.ready_ns) : 0;
    request.user = job;

    lead(cam, job);
    abr_error cause;
    if (abr_stream_submit(cam->stream, &request, &cause))
        return;
    if (loaded->recipe) /* No skipped frame may overtake those before this one. */
        abr_stream_drain(cam->stream);
    lead(cam, NULL);
    cam->unanswered--;
    lose_unsubmitted(cam);
    judge_failure(cam, pic->index, &cause);
    ticket_free(job);
    picture_unref(pic);
}

void camera_submit(camera *cam, picture *pic, int64_t capture_ns)
{
    const run_state *run = cam->run;
    for (int64_t i = 0; i < pic->missed; i++) {
        take_in(cam);
        lose_unsubmitted(cam);
    }
    if (pic->after_break)
        abr_stream_reset(cam->stream);
    const bool due = !run->loaded->recipe || recipe_is_due(run->loaded->recipe, cam->offered++);
    const bool keep = run->saver || (due && (run->verifier || cam->secondaries));
    const bool overfull = (keep || !due) && cam->live && cam->unanswered >= MOST_HELD_PICTURES;
    if (due || overfull)
        take_in(cam);
    if (overfull) {
        lose_unsubmitted(cam);
        picture_unref(pic);
        return;
    }
    /* A camera has only a few buffers, and cannot be opened again while one of them is held. */
    if (keep && cam->live)
        picture_detach(pic);
    camera_warm(cam, pic);
    const bool listed = run->opts->source_list || run->opts->shard.count;
    ticket *job = g_new(ticket, 1);
    *job = (ticket){ .head = { cam->number, pic->index, pic->pts_ns, pic->file, listed ? cam->name : NULL, .live = cam->live },
                     .way = { cam->index, pic->index, pic->asked_ns, pic->decoded_ns, .submitted_ns = abr_now_ns() },
                     .after_break = pic->after_break,
                     .picture = keep ? picture_ref(pic) : NULL };
    cam->unanswered++;
    if (due) {
        submit(cam, job, pic, capture_ns);
    } else {
        picture_unref(pic);
        skip(cam, job);
    }
}

void camera_drain(camera *cam)
{
    if (cam->stream)
        abr_stream_drain(cam->stream);
}

int64_t camera_dropped(const camera *cam)
{
    return cam->lost[LOSS_REPLACED] + cam->lost[LOSS_DEADLINE] + cam->lost[LOSS_OTHER];
}
