#include "metrics.h"

#define NS_PER_S 1e9

/* The format wants all the samples of one metric together, after its heading. */
typedef struct {
    GString *page;
    const char *name;
} metric;

static metric begin(GString *page, const char *name, const char *type, const char *help)
{
    g_string_append_printf(page, "# HELP abreast_%s %s\n# TYPE abreast_%s %s\n", name, help, name, type);
    return (metric){ page, name };
}

static void add_label(GString *page, const char *key, const char *value)
{
    g_string_append_printf(page, "%s=\"", key);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            g_string_append_c(page, '\\');
        g_string_append_c(page, *value == '\n' ? 'n' : *value);
    }
    g_string_append_c(page, '"');
}

/* A negative `camera` and a NULL `key` each leave that label out. */
static void add_sample(metric m, const char *suffix, int camera, const char *key, const char *label, double value)
{
    g_string_append_printf(m.page, "abreast_%s%s", m.name, suffix);
    if (camera >= 0)
        g_string_append_printf(m.page, "{camera=\"%d\"", camera);
    if (key) {
        g_string_append_c(m.page, camera >= 0 ? ',' : '{');
        add_label(m.page, key, label);
    }
    g_string_append_printf(m.page, "%s %.15g\n", camera >= 0 || key ? "}" : "", value);
}

static void add_value(metric m, int camera, double value)
{
    add_sample(m, "", camera, NULL, NULL, value);
}

/* `bounds` and `sum` are divided by `unit`. */
static void add_histogram(metric m, int camera, const int64_t *buckets, const int64_t *bounds, int bound_count,
                          int64_t sum, double unit)
{
    int64_t count = 0;
    for (int i = 0; i <= bound_count; i++) {
        char bound[G_ASCII_DTOSTR_BUF_SIZE] = "+Inf";
        if (i < bound_count)
            g_ascii_formatd(bound, sizeof bound, "%g", bounds[i] / unit);
        count += buckets[i];
        add_sample(m, "_bucket", camera, "le", bound, count);
    }
    add_sample(m, "_sum", camera, NULL, NULL, sum / unit);
    add_sample(m, "_count", camera, NULL, NULL, count);
}

static void add_latencies(metric m, int camera, const latency_tally *latency)
{
    add_histogram(m, camera, latency->buckets, latency_bounds_ns, LATENCY_BOUNDS, latency->sum_ns, NS_PER_S);
}

typedef enum { INFO, FRAMES, RESULTS, DROPS, LATE, CONNECTED, FAULTS, LATENCY, STAGES, WORK, STATE } camera_metric;

static const struct {
    const char *name, *type, *help;
} camera_metrics[] = {
    [INFO] = { "camera_info", "gauge", "Always 1. Names the camera's source." },
    [FRAMES] = { "frames_total", "counter", "Frames that the source gave." },
    [RESULTS] = { "results_total", "counter", "Frames that ran." },
    [DROPS] = { "drops_total", "counter", "Frames that have no result, by reason." },
    [LATE] = { "late_total", "counter", "Frames that ran, and ended after their deadline." },
    [CONNECTED] = { "camera_connected", "gauge", "Whether a live camera is giving frames." },
    [FAULTS] = { "faults_total", "counter", "Times that a live camera failed to connect, or was lost." },
    [LATENCY] = { "latency_seconds", "histogram", "From capture to result." },
    [STAGES] = { "stage_seconds_total", "counter", "The time of the frames that ran, by stage." },
    [WORK] = { "work_total", "counter", "Multiply-adds done, in units of one exact run." },
    [STATE] = { "state_bytes", "gauge", "Memory held for incremental inference." },
};

static void add_camera(metric m, camera_metric which, int camera, const camera_tally *cam)
{
    switch (which) {
    case INFO:
        add_sample(m, "", camera, "source", cam->name, 1);
        break;
    case FRAMES:
        add_value(m, camera, cam->frames_in);
        break;
    case RESULTS:
        add_value(m, camera, cam->latency.count);
        break;
    case DROPS:
        for (int i = 0; i < DROP_COUNT; i++)
            add_sample(m, "", camera, "reason", drop_names[i], cam->drops[i]);
        break;
    case LATE:
        add_value(m, camera, cam->late);
        break;
    case CONNECTED:
        if (cam->live)
            add_value(m, camera, cam->connected);
        break;
    case FAULTS:
        add_value(m, camera, cam->faults);
        break;
    case LATENCY:
        add_latencies(m, camera, &cam->latency);
        break;
    case STAGES:
        for (int i = 0; i < STAGE_COUNT; i++)
            add_sample(m, "", camera, "stage", stage_names[i], cam->stage_ns[i] / NS_PER_S);
        break;
    case WORK:
        add_value(m, camera, cam->work);
        break;
    case STATE:
        add_value(m, camera, cam->state_bytes);
        break;
    }
}

static void add_engine(const tally *t, GString *page)
{
    add_value(begin(page, "threads", "gauge", "Workers in the pool."), -1, t->threads);
    add_value(begin(page, "core_seconds_total", "counter", "The time of all the cores that worked on frames."), -1,
              t->core_ns / NS_PER_S);
    add_latencies(begin(page, "tick_seconds", "histogram", "From a trigger to the last of its results."), -1,
                  &t->ticks);
    add_histogram(begin(page, "batch_size", "histogram", "For each frame that ran, the frames in its job."), -1,
                  t->batch_buckets, batch_bounds, BATCH_BOUNDS, t->batch_sum, 1);
    const metric arranged = begin(page, "arranged_total", "counter", "Frames that ran, by arrangement.");
    for (int i = ABR_ARRANGE_PER_CORE; i < ARRANGEMENT_COUNT; i++)
        add_sample(arranged, "", -1, "arrangement", abr_arrangement_name(i), t->arranged[i]);
}

void metrics_describe(const tally *t, GString *page)
{
    for (size_t which = 0; which < G_N_ELEMENTS(camera_metrics); which++) {
        const metric m =
            begin(page, camera_metrics[which].name, camera_metrics[which].type, camera_metrics[which].help);
        for (guint i = 0; i < t->cameras->len; i++)
            if (tally_camera(t, i)->name)
                add_camera(m, which, tally_camera(t, i)->number, tally_camera(t, i));
    }
    add_engine(t, page);
}
