#include "rig.h"

#include "console.h"
#include "live/crew.h"
#include "util/await.h"
#include "util/files.h"

#define MOST_DEPTH 16
#define GPU_DEPTH 2 /* One frame runs while the other's result is written. */
#define MOST_DECODER_THREADS 4
#define FEWEST_FILES_AT_ONCE 8

/* Such a folder would be made, with any password in its name. */
static bool check_destination(const char *option, const char *path, GError **error)
{
    return !path || !source_looks_remote(path) ||
           fail_usage(error, "%s takes a path, not a URI or a pipeline: put ./ before a path that looks like one",
                      option);
}

static bool prepare(rig *r, GError **error)
{
    const options *opts = r->run.opts;
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    for (int i = 0; i < r->count; i++) {
        g_ptr_array_add(sources, r->cameras[i].source);
        if ((opts->trigger_hz || opts->preload) && r->cameras[i].live)
            return fail_usage(error, "%s is for files, and %s is live", opts->preload ? "--preload" : "--trigger",
                              r->cameras[i].name);
    }
    abr_error cause;
    if (!abr_engine_arrange(r->run.loaded->engine, (abr_arrangement)opts->arrangement, &cause))
        return fail_library(error, &cause);
    if (opts->show_changes && r->run.loaded->gpu)
        console_complain("--show-changes tints nothing on a GPU, since what has changed is known only on the device");
    if (opts->outputs && !file_make_folder(opts->outputs, error))
        return false;
    if (opts->verify_interval) {
        r->run.verifier = verifier_create(r->run.loaded, opts->camera_numbers, r->count, opts->verify_interval, error);
        if (!r->run.verifier)
            return false;
    }
    if (opts->save)
        r->run.saver = saver_create(opts, (source *const *)sources->pdata, r->count, error);
    return !opts->save || r->run.saver;
}

rig *rig_create(const options *opts, const loaded_model *loaded, watch *w)
{
    rig *r = g_new0(rig, 1);
    r->opts = *opts;
    r->opts.bayer.gamma = opts->bayer.gamma ? opts->bayer.gamma : loaded_model_gamma(loaded);
    r->run.opts = &r->opts;
    r->run.loaded = loaded;
    r->run.watch = w;
    r->run.stop = g_cancellable_new();
    r->count = (int)g_strv_length(opts->sources);
    r->cameras = g_new0(camera, r->count);
    for (int i = 0; i < r->count; i++)
        camera_init(&r->cameras[i], &r->run, i);
    GError *error = NULL;
    if (!check_destination("--save", opts->save, &error) || !check_destination("--outputs", opts->outputs, &error))
        run_abort(&r->run, error);
    return r;
}

static int threads_for_each(const rig *r)
{
    return MAX(abr_engine_threads(r->run.loaded->engine) / r->count, 1);
}

static void open_sources(rig *r)
{
    const int decoder_threads = CLAMP(threads_for_each(r) / 4, 1, MOST_DECODER_THREADS);
    for (int i = 0; i < r->count && !g_cancellable_is_cancelled(r->run.stop); i++)
        camera_open(&r->cameras[i], decoder_threads);
}

/* Bounds memory: a file holds pictures, a decoder and a stream only while it runs. A trigger needs them all at once. */
static void queue_files(rig *r)
{
    const int threads = abr_engine_threads(r->run.loaded->engine);
    int room[] = { [SOURCE_IMAGE] = MIN(threads, MOST_DEPTH), [SOURCE_FILES] = MAX(threads, FEWEST_FILES_AT_ONCE) };
    for (camera *cam = r->cameras; cam != r->cameras + r->count; cam++) {
        const source_kind kind = cam->source ? source_kind_of(cam->source) : SOURCE_STREAM;
        cam->waits = kind < G_N_ELEMENTS(room) && room[kind]-- <= 0;
    }
}

static void set_up(rig *r)
{
    const options *opts = r->run.opts;
    crew_run_one(r, open_sources);
    /* A camera runs several frames at once only to fill cores that the other cameras leave idle. Incremental
     * frames would only queue, since each builds on the one before. */
    const int most_depth = r->run.loaded->gpu ? GPU_DEPTH : MIN(threads_for_each(r), MOST_DEPTH);
    r->depth = opts->trigger_hz || opts->tolerance != NOT_GIVEN ? 1 : most_depth;
    if (!opts->trigger_hz && !opts->preload)
        queue_files(r);
    for (camera *cam = r->cameras; cam != r->cameras + r->count; cam++) {
        watch_add_camera(r->run.watch, cam->index, cam->name, cam, cam->live);
        if (!cam->waits)
            camera_attach(cam, r->depth);
    }
    GError *error = NULL;
    if (!r->run.fatal && !prepare(r, &error))
        run_abort(&r->run, error);
}

static void preload(rig *r)
{
    int64_t budget = r->run.opts->preload_limit_mb * G_GINT64_CONSTANT(1000000);
    for (int i = 0; i < r->count; i++)
        camera_preload(&r->cameras[i], &budget);
}

static void run_frame(camera *cam, picture *pic)
{
    verifier *ver = cam->live ? NULL : cam->run->verifier;
    verifier_hold(ver);
    camera_submit(cam, pic, pic->capture_ns);
    if (ver)
        camera_drain(cam);
    verifier_release(ver);
}

/* A stream takes its incremental state with its first frame, so this gives it to the first cameras. */
static void start_files_in_order(rig *r)
{
    for (camera *cam = r->cameras; cam != r->cameras + r->count; cam++) {
        picture *pic = cam->live || cam->waits ? NULL : camera_next(cam);
        if (pic)
            run_frame(cam, pic);
    }
}

static void run_freely(rig *r, camera *cam)
{
    camera_attach(cam, r->depth);
    for (picture *pic; (pic = camera_next(cam));)
        run_frame(cam, pic);
    camera_hang_up(cam);
    camera_end(cam);
}

/* Gives each camera that has none its next picture. False if all have ended. */
static bool load_pictures(rig *r, picture **waiting)
{
    bool any = false;
    for (int i = 0; i < r->count; i++) {
        if (!waiting[i])
            waiting[i] = camera_next(&r->cameras[i]);
        any |= waiting[i] != NULL;
    }
    return any;
}

/* One thread submits them all: a thread for each would have to win a core back from the frames before its own. */
static void run_tick(rig *r, picture **waiting, int64_t frame, int64_t release_ns)
{
    for (int i = 0; i < r->count; i++) {
        r->cameras[i].times.latest_total_ns = 0;
        /* A camera whose image was unreadable sits that tick out. */
        if (waiting[i] && waiting[i]->index == frame)
            camera_submit(&r->cameras[i], g_steal_pointer(&waiting[i]), release_ns);
    }
    int64_t slowest_ns = 0;
    for (int i = 0; i < r->count; i++) {
        camera_drain(&r->cameras[i]);
        slowest_ns = MAX(slowest_ns, r->cameras[i].times.latest_total_ns);
    }
    if (slowest_ns) {
        histogram_add(&r->ticks, slowest_ns);
        watch_tick(r->run.watch, release_ns, slowest_ns);
    }
}

static void run_on_trigger(rig *r)
{
    const int64_t period_ns = (int64_t)(1e9 / r->run.opts->trigger_hz);
    picture **waiting = g_new0(picture *, r->count);
    for (int64_t frame = 0, due_ns = 0; load_pictures(r, waiting); frame++) {
        /* Waiting for kernels, or for the dense runs of --verify, makes no trigger late. */
        const bool late = frame > 0 && abr_now_ns() > due_ns;
        for (int i = 0; i < r->count; i++)
            if (waiting[i])
                camera_warm(&r->cameras[i], waiting[i]);
        verifier_hold(r->run.verifier);
        const int64_t now_ns = abr_now_ns(), release_ns = MAX(due_ns, now_ns);
        const bool released = await(-1, release_ns, r->run.stop) == AWAIT_TIME;
        if (released)
            run_tick(r, waiting, frame, release_ns);
        verifier_release(r->run.verifier);
        if (!released)
            break;
        r->late_ticks += late;
        due_ns = release_ns + period_ns;
    }
    for (int i = 0; i < r->count; i++) {
        g_clear_pointer(&waiting[i], picture_unref);
        camera_hang_up(&r->cameras[i]);
    }
    g_free(waiting);
}

void rig_run(rig *r, rig_observer *show_progress)
{
    const options *opts = r->run.opts;
    set_up(r);
    r->show_progress = show_progress;
    if (opts->preload)
        crew_run_one(r, preload);
    if (!g_cancellable_is_cancelled(r->run.stop))
        warm_for_all(r->run.loaded, opts->tolerance);
    watch_start(r->run.watch, r->run.loaded);
    r->start_ns = abr_now_ns();
    if (opts->trigger_hz) {
        crew_run_one(r, run_on_trigger);
    } else {
        if (opts->state_limit_mb)
            crew_run_one(r, start_files_in_order);
        crew_run_each(r, run_freely);
    }
    for (int i = 0; i < r->count; i++)
        camera_drain(&r->cameras[i]);
}

static bool check_any_frame(const rig *r)
{
    for (int i = 0; i < r->count; i++)
        if (r->cameras[i].decoded)
            return true;
    console_complain("no camera gave a frame");
    return false;
}

bool rig_finish(rig *r, GError **error)
{
    GError *lost = NULL, *unsaved = NULL;
    const bool verified = verifier_finish(r->run.verifier, &lost);
    if (lost)
        run_abort(&r->run, lost);
    if (!saver_finish(g_steal_pointer(&r->run.saver), &unsaved))
        run_abort(&r->run, unsaved);
    GError *fatal = atomic_exchange(&r->run.fatal, NULL);
    if (fatal)
        g_propagate_error(error, fatal);
    return !fatal && verified && !r->run.damaged && check_any_frame(r);
}

void rig_destroy(rig *r)
{
    verifier_destroy(r->run.verifier);
    for (int i = 0; i < r->count; i++)
        camera_close(&r->cameras[i], !r->stuck);
    if (r->stuck)
        return;
    g_object_unref(r->run.stop);
    g_free(r->cameras);
    g_free(r);
}
