#include "monitor.h"

#include "diagnosis.h"
#include "metrics.h"
#include "page.h"
#include "server.h"
#include "trace.h"

#include <math.h>

struct monitor {
    const options *opts;
    trace *trace;           /* NULL without --trace. */
    metrics_server *server; /* NULL without --metrics. */
    cpu_meter meter;
    atomic_bool any_frame, any_result;
    int64_t start_up_cpu_ns; /* Spent beside the workers until the first result. */

    GMutex lock; /* Never held while waiting for a file or a client. */
    tally tally;
    GStringChunk *names;
    run_page *page; /* NULL without --report. */
};

static tally snapshot(monitor *w)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&w->lock);
    return tally_copy(&w->tally);
}

static void write_metrics(GString *page, void *w)
{
    g_auto(tally) now = snapshot(w);
    metrics_describe(&now, page);
}

static bool open_outputs(monitor *w, GError **error)
{
    const options *opts = w->opts;
    if (opts->metrics) {
        w->server = metrics_server_create(opts, write_metrics, w, error);
        if (!w->server)
            return false;
    }
    if (opts->trace) {
        w->trace = trace_create(opts, error);
        if (!w->trace)
            return false;
    }
    if (opts->report)
        w->page = run_page_create(opts, error);
    return !opts->report || w->page;
}

monitor *monitor_create(const options *opts, GError **error)
{
    monitor *w = g_new0(monitor, 1);
    w->opts = opts;
    g_mutex_init(&w->lock);
    w->tally = tally_create();
    w->names = g_string_chunk_new(256);
    if (!open_outputs(w, error))
        g_clear_pointer(&w, monitor_destroy);
    return w;
}

void monitor_destroy(monitor *w)
{
    if (!w)
        return;
    metrics_server_destroy(w->server);
    trace_destroy(w->trace);
    run_page_destroy(w->page);
    tally_clear(&w->tally);
    g_string_chunk_free(w->names);
    g_mutex_clear(&w->lock);
    g_free(w);
}

void monitor_span(const abr_span_info *span, void *context)
{
    monitor *w = context;
    cpu_meter_note_worker(&w->meter, span->worker);
    if (w->trace)
        trace_add(w->trace, &(timeline_event){ .kind = EVENT_SPAN, .span = *span });
}

void monitor_add_camera(monitor *w, int camera, const char *name, const void *stream_context, bool live)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&w->lock);
    tally_add_camera(&w->tally, camera, g_string_chunk_insert_const(w->names, name), live);
    camera_tally *cam = tally_camera(&w->tally, camera);
    cam->number = w->opts->camera_numbers[camera];
    cam->deadline_ns = (int64_t)ceil(options_for_camera(w->opts->deadlines_ms, cam->number) * 1e6);
    if (w->trace)
        trace_add(w->trace, &(timeline_event){ EVENT_CAMERA, cam->number, .text = g_strdup(name),
                                               .stream_context = stream_context });
}

/* A run without a frame, as from a mistyped source, must not cost the last run's trace or report. */
static bool is_worth_writing(const monitor *w, const char *path)
{
    return w->any_frame || !g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

void monitor_start(monitor *w, const abr_cascade *cascade)
{
    if (w->trace && is_worth_writing(w, w->opts->trace))
        trace_begin(w->trace);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&w->lock);
    w->tally.gpu = cascade->gpu;
    w->tally.dense_only = cascade->info->incremental_problem;
    w->tally.threads = cascade->gpu ? 1 : abr_engine_threads(cascade->engine);
    w->tally.start_ns = abr_now_ns();
    w->tally.trigger_period_ns = w->opts->trigger_hz ? (int64_t)(1e9 / w->opts->trigger_hz) : 0;
}

void monitor_frame_in(monitor *w, int camera)
{
    if (!atomic_exchange(&w->any_frame, true) && w->trace)
        trace_begin(w->trace);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&w->lock);
    tally_camera(&w->tally, camera)->frames_in++;
}

static void trace_result(monitor *w, const monitored_frame *frame, const abr_result_info *info)
{
    timeline_event event = { EVENT_RESULT, w->opts->camera_numbers[frame->camera],
                             .result = { *frame, .info = *info } };
    if (info->device)
        event.result.device = *info->device;
    if (info->error) {
        const drop_reason reason = tally_drop_reason(info);
        event.at_ns = info->capture_ns + info->total_ns;
        event.result.ending = reason == DROP_FAILED ? "fault" : "drop";
        event.text = g_strdup(reason == DROP_FAILED ? info->error->message : drop_names[reason]);
        event.result.info.error = NULL;
    }
    trace_add(w->trace, &event);
}

void monitor_result(monitor *w, const monitored_frame *frame, const abr_result *result)
{
    const abr_result_info *info = abr_result_describe(result);
    if (w->trace)
        trace_result(w, frame, info);
    if (!info->error && !atomic_exchange(&w->any_result, true))
        w->start_up_cpu_ns = cpu_meter_read(&w->meter).others_ns;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&w->lock);
    tally_add_result(&w->tally, frame, info);
    const int64_t at_ns = info->capture_ns + info->total_ns - w->tally.start_ns;
    if (w->page && info->error)
        run_page_add_drop(w->page, frame->camera, at_ns);
    else if (w->page)
        run_page_add_result(w->page, frame->camera, at_ns, info->total_ns);
}

void monitor_frame_lost(monitor *w, int camera)
{
    const int64_t now_ns = abr_now_ns();
    if (w->trace)
        trace_add(w->trace, &(timeline_event){ EVENT_LOST, w->opts->camera_numbers[camera], .at_ns = now_ns });
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&w->lock);
    tally_camera(&w->tally, camera)->drops[DROP_REFUSED]++;
    if (w->page)
        run_page_add_drop(w->page, camera, w->tally.start_ns ? now_ns - w->tally.start_ns : 0);
}

void monitor_frame_skipped(monitor *w, int camera)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&w->lock);
    tally_camera(&w->tally, camera)->skipped++;
}

void monitor_connection(monitor *w, int camera, const char *why)
{
    if (w->trace)
        trace_add(w->trace, &(timeline_event){ EVENT_CONNECTION, w->opts->camera_numbers[camera], abr_now_ns(),
                                               .text = g_strdup(why) });
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&w->lock);
    camera_tally *cam = tally_camera(&w->tally, camera);
    cam->connected = !why;
    cam->faults += why != NULL;
}

void monitor_tick(monitor *w, int64_t release_ns, int64_t latency_ns)
{
    if (w->trace)
        trace_add(w->trace, &(timeline_event){ .kind = EVENT_TICK, .at_ns = release_ns, .tick_ns = latency_ns });
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&w->lock);
    tally_add_tick(&w->tally, release_ns, latency_ns);
    if (w->page)
        run_page_add_tick(w->page, release_ns - w->tally.start_ns, latency_ns);
}

bool monitor_finish(monitor *w, verifying_cost verifying, GString *summary, GError **error)
{
    g_auto(tally) whole = snapshot(w);
    g_auto(verdict) found = { 0 };
    cpu_use cpu = cpu_meter_read(&w->meter);
    cpu.others_ns -= w->start_up_cpu_ns;
    const bool judged = diagnose(&whole, cpu, verifying, w->opts, &found);
    if (judged) {
        g_string_append(summary, "\n\n");
        verdict_describe(&found, summary);
    }
    const bool traced = !w->trace || trace_flush(w->trace);
    if (w->page && is_worth_writing(w, w->opts->report) &&
        !run_page_write(w->page, &whole, judged ? &found : NULL, error))
        return false;
    return traced || fail(error, "the trace in %s is incomplete", w->opts->trace);
}
