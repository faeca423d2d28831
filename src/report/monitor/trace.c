#include "trace.h"

#define MOST_EVENTS 16384
/* Events are written once this many have gathered, or after this long. */
#define ENOUGH_EVENTS 1024
#define LONGEST_WAIT_US (G_USEC_PER_SEC / 2)

struct trace {
    const options *opts;
    int64_t origin_ns;
    trace_file *file; /* These two are NULL until it begins. */
    GThread *writer;

    GMutex lock;
    GCond changed;
    GArray *waiting; /* Of timeline_event. */
    int64_t missing, first_missing_ns, ever_missing;
    uint64_t added, written;
    bool flushing, closing, failed;
};

static void clear_event(gpointer event)
{
    g_free(((timeline_event *)event)->text);
}

static GArray *new_queue(void)
{
    GArray *events = g_array_sized_new(FALSE, FALSE, sizeof(timeline_event), MOST_EVENTS);
    g_array_set_clear_func(events, clear_event);
    return events;
}

/* Swaps the empty `events` for those that wait. False if they are the last. */
static bool take_events(trace *t, GArray **events)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&t->lock);
    const int64_t until_us = g_get_monotonic_time() + LONGEST_WAIT_US;
    while (!t->flushing && t->waiting->len < ENOUGH_EVENTS && g_cond_wait_until(&t->changed, &t->lock, until_us))
        continue;
    if (t->missing) {
        const timeline_event gap = { .kind = EVENT_GAP, .at_ns = t->first_missing_ns, .missing = t->missing };
        g_array_append_val(t->waiting, gap);
        t->added++;
        t->missing = 0;
    }
    GArray *empty = *events;
    *events = t->waiting;
    t->waiting = empty;
    t->flushing = false;
    return !t->closing;
}

static gpointer write_events(gpointer data)
{
    trace *t = data;
    timeline *line = timeline_create(t->file);
    g_autoptr(GArray) events = new_queue();
    for (bool more = true; more; g_array_set_size(events, 0)) {
        more = take_events(t, &events);
        for (guint i = 0; i < events->len; i++)
            timeline_add(line, &g_array_index(events, timeline_event, i));
        const bool failed = !trace_file_flush(t->file);
        g_mutex_lock(&t->lock);
        t->failed = failed;
        t->written += events->len;
        g_cond_broadcast(&t->changed);
        g_mutex_unlock(&t->lock);
    }
    timeline_destroy(line);
    return NULL;
}

trace *trace_create(const options *opts, GError **error)
{
    if (!output_check(opts->trace, TRACE_MARK, error))
        return NULL;
    trace *t = g_new0(trace, 1);
    t->opts = opts;
    t->origin_ns = abr_now_ns();
    t->waiting = new_queue();
    g_mutex_init(&t->lock);
    g_cond_init(&t->changed);
    return t;
}

void trace_begin(trace *t)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&t->lock);
    if (t->writer || t->failed)
        return;
    g_autoptr(GError) error = NULL;
    t->file = trace_file_open(t->opts, t->origin_ns, &error);
    t->writer = t->file ? g_thread_try_new("trace", write_events, t, &error) : NULL;
    t->failed = !t->writer;
    if (t->failed)
        options_log(t->opts, "%s", error->message);
}

void trace_destroy(trace *t)
{
    if (!t)
        return;
    g_mutex_lock(&t->lock);
    t->closing = t->flushing = true;
    g_cond_broadcast(&t->changed);
    g_mutex_unlock(&t->lock);
    if (t->writer)
        g_thread_join(t->writer);
    g_clear_pointer(&t->file, trace_file_close);
    g_array_unref(t->waiting);
    g_cond_clear(&t->changed);
    g_mutex_clear(&t->lock);
    g_free(t);
}

void trace_add(trace *t, const timeline_event *event)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&t->lock);
    if (t->failed) {
        g_free(event->text);
    } else if (t->waiting->len >= MOST_EVENTS && event->kind != EVENT_CAMERA) {
        if (t->missing++ == 0)
            t->first_missing_ns = abr_now_ns();
        t->ever_missing++;
        g_free(event->text);
    } else {
        g_array_append_vals(t->waiting, event, 1);
        t->added++;
        if (t->waiting->len == ENOUGH_EVENTS)
            g_cond_broadcast(&t->changed);
    }
}

bool trace_flush(trace *t)
{
    g_mutex_lock(&t->lock);
    t->flushing = true;
    g_cond_broadcast(&t->changed);
    for (const uint64_t wanted = t->added; t->writer && t->written < wanted;)
        g_cond_wait(&t->changed, &t->lock);
    const int64_t missing = t->ever_missing;
    const bool failed = t->failed;
    g_mutex_unlock(&t->lock);
    if (missing && !failed)
        options_log(t->opts,
                    "the trace lacks %" G_GINT64_FORMAT " events, which came faster than they could be written",
                    missing);
    return !failed;
}
