#include "monitor.h"

#include "diagnosis.h"
#include "metrics.h"
#include "report/format.h"
#include "run_report.h"
#include "server.h"
#include "trace.h"
#include "util/secrets.h"

#include <math.h>

struct monitor {
    const options *opts;
    trace *trace;           /* NULL without --trace. */
    metrics_server *server; /* NULL without --metrics. */
    report *page;           /* NULL without --report. */
    cpu_meter meter;
    atomic_bool any_frame, any_result;
    int64_t start_up_cpu_ns; /* Spent beside the workers until the first result. */

    GMutex lock; /* Never held while waiting for a file or a client. */
    run_stats stats;
    GStringChunk *names;
};

static run_stats copy_stats(monitor *self)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    return stats_copy(&self->stats);
}

static void write_metrics(GString *page, void *self)
{
    g_auto(run_stats) now = copy_stats(self);
    metrics_describe(&now, page);
}

static bool open_outputs(monitor *self, GError **error)
{
    const options *opts = self->opts;
    if (opts->metrics) {
        self->server = metrics_server_create(opts, write_metrics, self, error);
        if (!self->server)
            return false;
    }
    if (opts->trace) {
        self->trace = trace_create(opts, error);
        if (!self->trace)
            return false;
    }
    return report_open(&self->page, opts, "run", error);
}

monitor *monitor_create(const options *opts, GError **error)
{
    monitor *self = g_new0(monitor, 1);
    self->opts = opts;
    g_mutex_init(&self->lock);
    self->stats = stats_create();
    self->names = g_string_chunk_new(256);
    if (!open_outputs(self, error))
        g_clear_pointer(&self, monitor_destroy);
    return self;
}

void monitor_destroy(monitor *self)
{
    if (!self)
        return;
    metrics_server_destroy(self->server);
    trace_destroy(self->trace);
    report_destroy(self->page);
    stats_clear(&self->stats);
    g_string_chunk_free(self->names);
    g_mutex_clear(&self->lock);
    g_free(self);
}

void monitor_span(const abr_span_info *span, void *context)
{
    monitor *self = context;
    cpu_meter_note_worker(&self->meter, span->worker);
    if (self->trace)
        trace_add(self->trace, &(timeline_event){ .kind = EVENT_SPAN, .span = *span });
}

void monitor_add_camera(monitor *self, const char *source, const void *stream_context, bool live)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    const int number = self->opts->camera_numbers[self->stats.cameras->len];
    const char *name = options_camera_name(self->opts, number);
    g_autofree char *title = format_camera(self->opts, number), *clean_name = name ? secrets_sanitize(name) : NULL;
    const camera_stats cam = { number,
                               .title = g_string_chunk_insert(self->names, title),
                               .name = name ? g_string_chunk_insert(self->names, clean_name) : NULL,
                               .source = g_string_chunk_insert(self->names, source),
                               .live = live,
                               .deadline_ns =
                                   (int64_t)ceil(options_for_camera(self->opts->deadlines_ms, number) * 1e6) };
    g_array_append_val(self->stats.cameras, cam);
    if (self->trace)
        trace_add(self->trace, &(timeline_event){ EVENT_CAMERA, number, .text = g_strconcat(title, ": ", source, NULL),
                                                  .stream_context = stream_context });
}

/* A run without a frame, as from a mistyped source, must not replace the last run's trace or report. */
static bool is_worth_writing(const monitor *self, const char *path)
{
    return self->any_frame || !g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

void monitor_start(monitor *self, const abr_cascade *cascade)
{
    if (self->trace && is_worth_writing(self, self->opts->trace))
        trace_begin(self->trace);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    self->stats.gpu = cascade->gpu;
    self->stats.dense_only = cascade->info->incremental_problem;
    self->stats.threads = cascade->gpu ? 1 : abr_engine_threads(cascade->engine);
    self->stats.start_ns = abr_now_ns();
    self->stats.trigger_period_ns = self->opts->trigger_hz ? (int64_t)(1e9 / self->opts->trigger_hz) : 0;
}

void monitor_frame_in(monitor *self, int camera)
{
    if (!atomic_exchange(&self->any_frame, true) && self->trace)
        trace_begin(self->trace);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    stats_camera(&self->stats, camera)->frames_in++;
}

static void trace_result(monitor *self, const frame_times *frame, const abr_result_info *info)
{
    timeline_event event = { EVENT_RESULT, self->opts->camera_numbers[frame->camera],
                             .result = { *frame, .info = *info } };
    if (info->device)
        event.result.device = *info->device;
    if (info->error) {
        const drop_reason reason = stats_drop_reason(info);
        event.at_ns = info->capture_ns + info->total_ns;
        event.result.outcome = reason == DROP_FAILED ? "fault" : "drop";
        event.text = g_strdup(reason == DROP_FAILED ? info->error->message : drop_names[reason]);
        event.result.info.error = NULL;
    }
    trace_add(self->trace, &event);
}

void monitor_result(monitor *self, const frame_times *frame, const abr_result *result)
{
    const abr_result_info *info = abr_result_describe(result);
    if (self->trace)
        trace_result(self, frame, info);
    if (!info->error && !atomic_exchange(&self->any_result, true))
        self->start_up_cpu_ns = cpu_meter_read(&self->meter).others_ns;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    stats_add_result(&self->stats, frame, info);
    if (!info->error && abr_result_changes(result))
        stats_camera(&self->stats, frame->camera)->noise = abr_result_changes(result)->noise;
}

void monitor_frame_lost(monitor *self, int camera)
{
    const int64_t now_ns = abr_now_ns();
    if (self->trace)
        trace_add(self->trace, &(timeline_event){ EVENT_LOST, self->opts->camera_numbers[camera], .at_ns = now_ns });
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    stats_add_drop(&self->stats, camera, DROP_REFUSED, now_ns);
}

void monitor_frame_skipped(monitor *self, int camera)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    stats_camera(&self->stats, camera)->skipped++;
}

void monitor_connection(monitor *self, int camera, const char *why)
{
    if (self->trace)
        trace_add(self->trace, &(timeline_event){ EVENT_CONNECTION, self->opts->camera_numbers[camera], abr_now_ns(),
                                                  .text = g_strdup(why) });
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    camera_stats *cam = stats_camera(&self->stats, camera);
    cam->connected = !why;
    cam->faults += why != NULL;
}

void monitor_tick(monitor *self, int64_t release_ns, int64_t latency_ns)
{
    if (self->trace)
        trace_add(self->trace, &(timeline_event){ .kind = EVENT_TICK, .at_ns = release_ns, .tick_ns = latency_ns });
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    stats_add_tick(&self->stats, release_ns, latency_ns);
}

void monitor_count_frames(monitor *self, int64_t *done, int64_t *dropped)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    for (guint i = 0; i < self->stats.cameras->len; i++) {
        *done += stats_camera(&self->stats, i)->latency.count + stats_camera(&self->stats, i)->skipped;
        *dropped += stats_dropped(stats_camera(&self->stats, i));
    }
}

const run_stats *monitor_stats(const monitor *self)
{
    return &self->stats;
}

bool monitor_finish(monitor *self, verifying_cost verifying, GString *summary, GError **error)
{
    g_auto(verdict) found = { 0 };
    cpu_use cpu = cpu_meter_read(&self->meter);
    cpu.others_ns -= self->start_up_cpu_ns;
    const bool has_verdict = diagnose(&self->stats, cpu, verifying, self->opts, &found);
    if (has_verdict) {
        g_string_append(summary, "\n\n");
        verdict_describe(&found, summary);
    }
    const bool traced = !self->trace || trace_flush(self->trace);
    if (self->page && is_worth_writing(self, self->opts->report)) {
        run_report_fill(self->page, &self->stats, self->opts);
        if (!report_write(self->page, has_verdict ? &found : NULL, error))
            return false;
    }
    return traced || fail(error, "the trace in %s is incomplete", self->opts->trace);
}
