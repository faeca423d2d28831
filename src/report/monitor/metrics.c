#include "metrics.h"

#include "report/prometheus.h"

#define NS_PER_S 1e9
#define MS INT64_C(1000000)

static const int64_t latency_bounds_ns[] = {
    1 * MS,   2 * MS,   3 * MS,   5 * MS,   10 * MS,  15 * MS,   20 * MS,   30 * MS,   50 * MS, 75 * MS,
    100 * MS, 150 * MS, 200 * MS, 300 * MS, 500 * MS, 1000 * MS, 2000 * MS, 5000 * MS, 0,
};

enum { INFO, FRAMES, SKIPPED, RESULTS, DROPS, LATE, CONNECTED, FAULTS, LATENCY, STAGES, WORK, STATE, CAMERA_METRICS };

static const struct {
    const char *name, *type, *help;
} camera_metrics[] = {
    [INFO] = { "abreast_camera_info", "gauge", "Always 1. Names the camera and its source." },
    [FRAMES] = { "abreast_frames_total", "counter", "Frames that the source gave." },
    [SKIPPED] = { "abreast_skipped_total", "counter", "Frames that --fps skipped, which are in no other count." },
    [RESULTS] = { "abreast_results_total", "counter", "Frames that ran." },
    [DROPS] = { "abreast_drops_total", "counter", "Frames that have no result, by reason." },
    [LATE] = { "abreast_late_total", "counter", "Frames that ran, and ended after their deadline." },
    [CONNECTED] = { "abreast_camera_connected", "gauge", "Whether a live camera is giving frames." },
    [FAULTS] = { "abreast_faults_total", "counter", "Times that a live camera failed to connect, or was lost." },
    [LATENCY] = { "abreast_latency_seconds", "histogram", "From capture to result." },
    [STAGES] = { "abreast_stage_seconds_total", "counter", "The time of the frames that ran, by stage." },
    [WORK] = { "abreast_work_total", "counter", "Multiply-adds done, in units of one exact run." },
    [STATE] = { "abreast_state_bytes", "gauge", "Memory held for incremental inference." },
};

static void add_camera(metric m, int which, const camera_stats *cam)
{
    const double values[CAMERA_METRICS] = {
        [FRAMES] = cam->frames_in, [SKIPPED] = cam->skipped,     [RESULTS] = cam->latency.count,
        [LATE] = cam->late,        [CONNECTED] = cam->connected, [FAULTS] = cam->live ? cam->faults : 0,
        [WORK] = cam->work,        [STATE] = cam->state_bytes
    };
    g_autofree char *number = g_strdup_printf("%d", cam->number);
    if (which == INFO) {
        prometheus_add(m, LABELS("camera", number, "name", cam->name, "source", cam->source), 1);
    } else if (which == DROPS) {
        for (int i = 0; i < DROP_COUNT; i++)
            prometheus_add(m, LABELS("camera", number, "reason", drop_names[i]), cam->drops[i]);
    } else if (which == STAGES) {
        for (int i = 0; i < STAGE_COUNT; i++)
            prometheus_add(m, LABELS("camera", number, "stage", stage_names[i]), cam->stage_ns[i] / NS_PER_S);
    } else if (which == LATENCY) {
        prometheus_add_histogram(m, LABELS("camera", number), &cam->latency, latency_bounds_ns, NS_PER_S);
    } else if (which != CONNECTED || cam->live) {
        prometheus_add(m, LABELS("camera", number), values[which]);
    }
}

void metrics_describe(const run_stats *t, GString *page)
{
    metric m;
    for (int which = 0; which < CAMERA_METRICS; which++) {
        m = prometheus_begin(page, camera_metrics[which].name, camera_metrics[which].type, camera_metrics[which].help);
        for (guint i = 0; i < t->cameras->len; i++)
            add_camera(m, which, stats_camera(t, i));
    }
    m = prometheus_begin(page, "abreast_threads", "gauge", "Workers in the pool.");
    prometheus_add(m, NULL, t->threads);
    m = prometheus_begin(page, "abreast_core_seconds_total", "counter",
                         "The time of all the cores that worked on frames.");
    prometheus_add(m, NULL, t->core_ns / NS_PER_S);
    m = prometheus_begin(page, "abreast_tick_seconds", "histogram", "From a trigger to the last of its results.");
    prometheus_add_histogram(m, NULL, &t->ticks, latency_bounds_ns, NS_PER_S);
    m = prometheus_begin(page, "abreast_batch_size", "histogram", "For each frame that ran, the frames in its job.");
    prometheus_add_histogram(m, NULL, &t->batch_sizes, batch_bounds, 1);
    m = prometheus_begin(page, "abreast_arranged_total", "counter", "Frames that ran, by arrangement.");
    for (int i = ABR_ARRANGE_PER_CORE; i < ARRANGEMENT_COUNT; i++)
        prometheus_add(m, LABELS("arrangement", abr_arrangement_name(i)), t->arranged[i]);
}
