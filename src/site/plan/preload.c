#include "preload.h"

#include "report/cpu_time.h"
#include "report/format.h"
#include "report/histogram.h"
#include "util/await.h"
#include "util/secrets.h"

#include <stdatomic.h>

/* A source has twice the camera's timeout for each frame, so that a live one's own watchdog reports first. */
#define USUAL_FRAME_LIMIT_NS (20 * (int64_t)GST_SECOND)
#define LIVE_FRAMES_NS (10 * (int64_t)GST_SECOND)
/* How long the sources have to hang up after a failure. */
#define GRACE_NS (600 * (int64_t)GST_MSECOND)
#define RECHECK_US 100000

/* The sources are read side by side, since a live one sets its own pace. */
typedef struct {
    preload *result;
    const options *opts;
    const abr_cascade *cascade;
    GCancellable *failed, *enough; /* The second is also cancelled when the live sources have had their time. */
    GAsyncQueue *finished;
    _Atomic int64_t *asked_ns; /* For each source, when it was last called; 0 once it has finished its step. */
    _Atomic int64_t bytes, copying_ns;
    _Atomic(GError *) failure; /* The first. */
} reading;

static bool take_picture(reading *r, preloaded_source *c, GError **error)
{
    r->asked_ns[c - r->result->sources] = abr_now_ns();
    picture *pic = r->failure ? NULL : source_next(c->source, NULL, c->live ? r->enough : r->failed, error);
    if (!pic)
        return false;
    pic->decoded_ns = abr_now_ns();
    /* A hardware decoder has only a few buffers. The copy is no part of what decoding costs. */
    const int64_t start_ns = cpu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    r->bytes += (int64_t)picture_detach(pic);
    r->copying_ns += cpu_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    g_ptr_array_add(c->pictures, pic);
    return r->bytes <= r->opts->preload_limit_mb * G_GINT64_CONSTANT(1000000) ||
           fail(error, "the frames to measure on pass %d MB: give fewer --frames, or raise --preload-limit",
                r->opts->preload_limit_mb);
}

/* Takes `error`, which may be NULL. */
static void note_failure(reading *r, const preloaded_source *c, GError *error)
{
    if (!error)
        return;
    GError *none = NULL;
    g_autofree char *title = format_camera(r->opts, (int)(c - r->result->sources));
    g_prefix_error(&error, "%s, %s: ", title, c->name);
    if (!atomic_compare_exchange_strong(&r->failure, &none, error))
        g_error_free(error);
    g_cancellable_cancel(r->failed);
    g_cancellable_cancel(r->enough);
}

static void finish(reading *r, preloaded_source *c)
{
    r->asked_ns[c - r->result->sources] = 0;
    g_async_queue_push(r->finished, c);
}

static void read_first(gpointer data, gpointer context)
{
    preloaded_source *c = data;
    reading *r = context;
    GError *error = NULL;
    c->source = source_open(r->opts->sources[c - r->result->sources], r->cascade, 1, &error);
    c->live = c->source && source_kind_of(c->source) == SOURCE_LIVE;
    if (c->source && !take_picture(r, c, &error) && !error)
        fail(&error, "it gave no frame");
    note_failure(r, c, error);
    finish(r, c);
}

/* This step follows a failure too, since hanging up can stall like the rest. */
static void read_rest(gpointer data, gpointer context)
{
    preloaded_source *c = data;
    reading *r = context;
    GError *error = NULL;
    while (take_picture(r, c, &error))
        continue;
    note_failure(r, c, error);
    if (c->source)
        source_hang_up(c->source);
    finish(r, c);
}

static void check_for_stalls(reading *r)
{
    const int64_t timeout_ns = r->opts->reconnect.timeout_ms * (int64_t)GST_MSECOND;
    const int64_t limit_ns = timeout_ns ? 2 * timeout_ns : USUAL_FRAME_LIMIT_NS;
    for (int i = 0; i < r->result->count; i++) {
        const int64_t asked_ns = r->asked_ns[i];
        GError *error = NULL;
        if (asked_ns && abr_now_ns() - asked_ns > limit_ns)
            fail(&error, "it gave no frame in %.10g s", limit_ns / 1e9);
        note_failure(r, &r->result->sources[i], error);
    }
}

/* False if there are no threads for it, or a source hangs after a failure: nothing can interrupt that. */
static bool read_all(reading *r, GFunc step, int64_t enough_ns, GError **error)
{
    GThreadPool *pool = g_thread_pool_new(step, r, r->result->count, TRUE, error);
    if (!pool)
        return false;
    for (int i = 0; i < r->result->count; i++) {
        r->asked_ns[i] = abr_now_ns();
        g_thread_pool_push(pool, &r->result->sources[i], NULL);
    }
    int64_t unfailed_ns = abr_now_ns();
    for (int done = 0; (done += g_async_queue_timeout_pop(r->finished, RECHECK_US) != NULL) < r->result->count;) {
        if (abr_now_ns() >= enough_ns)
            g_cancellable_cancel(r->enough);
        if (!r->failure)
            unfailed_ns = abr_now_ns();
        r->result->stuck = r->failure && abr_now_ns() - unfailed_ns > GRACE_NS;
        if (r->result->stuck)
            return false;
        check_for_stalls(r);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    return true;
}

static double median_age_ns(const preloaded_source *c)
{
    g_auto(histogram) ages = { 0 };
    for (guint i = 0; i < c->pictures->len; i++) {
        const picture *pic = c->pictures->pdata[i];
        histogram_add(&ages, pic->capture_ns ? pic->decoded_ns - pic->capture_ns : 0);
    }
    return histogram_median(&ages);
}

static void reading_free(reading *r)
{
    g_object_unref(r->failed);
    g_object_unref(r->enough);
    g_async_queue_unref(r->finished);
    g_free((void *)r->asked_ns);
    if (r->failure)
        g_error_free(r->failure);
    g_free(r);
}

bool preload_sources(preload *f, const abr_cascade *cascade, GError **error)
{
    const options *opts = cascade->opts;
    *f = (preload){ .count = (int)g_strv_length(opts->sources), .shortest = G_MAXINT };
    f->sources = g_new(preloaded_source, f->count);
    for (int i = 0; i < f->count; i++)
        f->sources[i] = (preloaded_source){ .name = secrets_sanitize(opts->sources[i]),
                                            .pictures = g_ptr_array_new_with_free_func((GDestroyNotify)picture_unref) };
    reading *r = g_new(reading, 1);
    *r = (reading){ f,
                    opts,
                    cascade,
                    g_cancellable_new(),
                    g_cancellable_new(),
                    g_async_queue_new(),
                    .asked_ns = g_new0(_Atomic int64_t, f->count) };
    /* In two steps, so that opening a source is not counted as decoding. */
    g_autoptr(GError) no_threads = NULL;
    const bool opened = read_all(r, read_first, NEVER, &no_threads);
    const int64_t start_ns = cpu_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - r->copying_ns;
    const bool read = opened && read_all(r, read_rest, abr_now_ns() + LIVE_FRAMES_NS, &no_threads) && !r->failure;
    const int64_t spent_ns = cpu_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - r->copying_ns - start_ns;
    if (!read)
        g_propagate_error(error, g_error_copy(r->failure ? r->failure : no_threads));
    if (!f->stuck)
        reading_free(r);
    if (!read)
        return false;

    double later_frames = 0;
    for (int i = 0; i < f->count; i++) {
        f->sources[i].age_ns = median_age_ns(&f->sources[i]);
        later_frames += f->sources[i].pictures->len - 1;
        f->shortest = MIN(f->shortest, (int)f->sources[i].pictures->len);
    }
    f->decode_ns = later_frames ? (double)spent_ns / later_frames : 0;
    return true;
}

void preload_clear(preload *f)
{
    for (int i = 0; i < f->count; i++) {
        g_ptr_array_unref(f->sources[i].pictures);
        source_close(f->sources[i].source);
        g_free(f->sources[i].name);
    }
    g_free(f->sources);
}

const picture *preload_picture(const preload *f, int camera, int frame)
{
    const GPtrArray *pictures = f->sources[camera % f->count].pictures;
    return pictures->pdata[(guint)frame % pictures->len];
}
