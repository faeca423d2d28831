#include "footage.h"

#include "../console.h"
#include "samples.h"
#include "util/await.h"

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* A source has twice the camera's timeout for each frame, so that a live one's watchdog speaks first. */
#define USUAL_FRAME_LIMIT_NS (20 * (int64_t)GST_SECOND)
#define LIVE_FRAMES_NS (10 * (int64_t)GST_SECOND)
/* How long the sources have to hang up after a failure. */
#define GRACE_NS (600 * (int64_t)GST_MSECOND)
#define RECHECK_US 100000

/* The sources are read side by side, since a live one sets its own pace. */
typedef struct {
    footage *result;
    const options *opts;
    const abr_cascade *cascade;
    GCancellable *failed, *enough; /* The second is also cancelled when the live sources have had their time. */
    GAsyncQueue *finished;
    _Atomic int64_t *asked_ns; /* For each clip, when its source was last called; 0 once it has finished its step. */
    _Atomic int64_t bytes, copying_ns;
    _Atomic(GError *) failure; /* The first. */
} reading;

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * (int64_t)GST_SECOND + now.tv_nsec;
}

static bool take_picture(reading *r, clip *c, GError **error)
{
    r->asked_ns[c - r->result->clips] = abr_now_ns();
    picture *pic = r->failure ? NULL : source_next(c->source, NULL, c->live ? r->enough : r->failed, error);
    if (!pic)
        return false;
    pic->decoded_ns = abr_now_ns();
    /* A hardware decoder has only a few buffers. The copy is no part of what decoding costs. */
    const int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    r->bytes += (int64_t)picture_detach(pic);
    r->copying_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    g_ptr_array_add(c->pictures, pic);
    return r->bytes <= r->opts->preload_limit_mb * G_GINT64_CONSTANT(1000000) ||
           fail(error, "the frames to measure on pass %d MB: give fewer --frames, or raise --preload-limit",
                r->opts->preload_limit_mb);
}

/* Takes `error`, which may be NULL. */
static void note_failure(reading *r, const clip *c, GError *error)
{
    if (!error)
        return;
    GError *none = NULL;
    g_prefix_error(&error, "camera %d, %s: ", (int)(c - r->result->clips), c->name);
    if (!atomic_compare_exchange_strong(&r->failure, &none, error))
        g_error_free(error);
    g_cancellable_cancel(r->failed);
    g_cancellable_cancel(r->enough);
}

static void finish(reading *r, clip *c)
{
    r->asked_ns[c - r->result->clips] = 0;
    g_async_queue_push(r->finished, c);
}

static void read_first(gpointer data, gpointer context)
{
    clip *c = data;
    reading *r = context;
    GError *error = NULL;
    c->source = source_open(r->opts->sources[c - r->result->clips], r->cascade, 1, &error);
    c->live = c->source && source_kind_of(c->source) == SOURCE_LIVE;
    if (c->source && !take_picture(r, c, &error) && !error)
        fail(&error, "it gave no frame");
    note_failure(r, c, error);
    finish(r, c);
}

/* This step follows a failure too, since hanging up must be watched over like the rest. */
static void read_rest(gpointer data, gpointer context)
{
    clip *c = data;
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
        note_failure(r, &r->result->clips[i], error);
    }
}

/* Nothing can interrupt a source that hangs, and nothing that its thread uses may be freed beside it. */
static void exit_without_sources(const GError *failure)
{
    console_progress(0, NULL);
    console_complain("%s", failure->message);
    _exit(failure_status(failure));
}

/* False if there are no threads for it. */
static bool read_all(reading *r, GFunc step, int64_t enough_ns, GError **error)
{
    GThreadPool *pool = g_thread_pool_new(step, r, r->result->count, TRUE, error);
    if (!pool)
        return false;
    for (int i = 0; i < r->result->count; i++) {
        r->asked_ns[i] = abr_now_ns();
        g_thread_pool_push(pool, &r->result->clips[i], NULL);
    }
    int64_t sound_ns = abr_now_ns();
    for (int done = 0; (done += g_async_queue_timeout_pop(r->finished, RECHECK_US) != NULL) < r->result->count;) {
        if (abr_now_ns() >= enough_ns)
            g_cancellable_cancel(r->enough);
        if (!r->failure)
            sound_ns = abr_now_ns();
        else if (abr_now_ns() - sound_ns > GRACE_NS)
            exit_without_sources(r->failure);
        check_for_stalls(r);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    return true;
}

static double median_age_ns(const clip *c)
{
    g_autoptr(GArray) ages = samples_create();
    for (guint i = 0; i < c->pictures->len; i++) {
        const picture *pic = c->pictures->pdata[i];
        samples_add(ages, pic->capture_ns ? (double)(pic->decoded_ns - pic->capture_ns) : 0);
    }
    return samples_median(ages);
}

bool footage_read(footage *f, const abr_cascade *cascade, GError **error)
{
    const options *opts = cascade->opts;
    *f = (footage){ .count = (int)g_strv_length(opts->sources), .shortest = G_MAXINT };
    f->clips = g_new(clip, f->count);
    for (int i = 0; i < f->count; i++)
        f->clips[i] = (clip){ .name = secrets_sanitize(opts->sources[i]),
                              .pictures = g_ptr_array_new_with_free_func((GDestroyNotify)picture_unref) };
    g_autoptr(GCancellable) failed = g_cancellable_new(), enough = g_cancellable_new();
    g_autoptr(GAsyncQueue) finished = g_async_queue_new();
    g_autofree void *asked_ns = g_new0(_Atomic int64_t, f->count);
    reading r = { f, opts, cascade, failed, enough, finished, .asked_ns = asked_ns };
    /* In two steps, so that opening a source is not counted as decoding. */
    if (!read_all(&r, read_first, NEVER, error))
        return false;
    const int64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - r.copying_ns;
    const bool read = read_all(&r, read_rest, abr_now_ns() + LIVE_FRAMES_NS, r.failure ? NULL : error);
    if (r.failure)
        g_propagate_error(error, r.failure);
    if (!read || r.failure)
        return false;
    const int64_t spent_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - r.copying_ns - start_ns;

    double later_frames = 0;
    for (int i = 0; i < f->count; i++) {
        f->clips[i].age_ns = median_age_ns(&f->clips[i]);
        later_frames += f->clips[i].pictures->len - 1;
        f->shortest = MIN(f->shortest, (int)f->clips[i].pictures->len);
    }
    f->decode_ns = later_frames ? (double)spent_ns / later_frames : 0;
    return true;
}

void footage_clear(footage *f)
{
    for (int i = 0; i < f->count; i++) {
        g_ptr_array_unref(f->clips[i].pictures);
        source_close(f->clips[i].source);
        g_free(f->clips[i].name);
    }
    g_free(f->clips);
}

const picture *footage_picture(const footage *f, int camera, int frame)
{
    const GPtrArray *pictures = f->clips[camera % f->count].pictures;
    return pictures->pdata[(guint)frame % pictures->len];
}
