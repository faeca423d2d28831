#include "page.h"

#include "history.h"
#include "report/report.h"

struct run_page {
    const options *opts;
    report *report;
    GArray *cameras; /* Of history, by number. */
    history ticks;
};

run_page *run_page_create(const options *opts, GError **error)
{
    g_autofree char *model = g_path_get_basename(opts->model);
    g_autofree char *title = g_strconcat("abreast run ", model, NULL);
    report *file = report_create(opts->report, title, error);
    if (!file)
        return NULL;
    run_page *page = g_new0(run_page, 1);
    page->opts = opts;
    page->report = file;
    page->cameras = g_array_new(FALSE, TRUE, sizeof(history));
    return page;
}

void run_page_destroy(run_page *page)
{
    if (!page)
        return;
    report_destroy(page->report);
    g_array_unref(page->cameras);
    g_free(page);
}

static history *history_of(run_page *page, guint camera)
{
    if (camera >= page->cameras->len)
        g_array_set_size(page->cameras, camera + 1);
    return &g_array_index(page->cameras, history, camera);
}

void run_page_add_result(run_page *page, int camera, int64_t at_ns, int64_t latency_ns)
{
    history_add_latency(history_of(page, camera), at_ns, latency_ns);
}

void run_page_add_drop(run_page *page, int camera, int64_t at_ns)
{
    history_add_drop(history_of(page, camera), at_ns);
}

void run_page_add_tick(run_page *page, int64_t at_ns, int64_t latency_ns)
{
    history_add_latency(&page->ticks, at_ns, latency_ns);
}

typedef enum { MEAN_MS, LONGEST_MS, DROPS_SO_FAR } figure;

typedef struct {
    char name[24];
    double x[HISTORY_PERIODS], y[HISTORY_PERIODS];
} curve;

/* Borrows `room`, which is already named. */
static chart_line plot(curve *room, const history *h, figure what)
{
    const double period_s = history_period_ns(h) / 1e9;
    size_t count = 0;
    int64_t drops = 0;
    for (int i = 0; i < HISTORY_PERIODS; i++) {
        const history_period *p = &h->periods[i];
        if (!p->count && (what != DROPS_SO_FAR || !p->drops))
            continue;
        drops += p->drops;
        room->x[count] = (i + 0.5) * period_s;
        room->y[count++] = what == DROPS_SO_FAR ? drops
                           : what == MEAN_MS    ? p->sum_ns / 1e6 / p->count
                                                : p->max_ns / 1e6;
    }
    return (chart_line){ .name = room->name, .x = room->x, .y = room->y, .count = count };
}

static void add_chart(run_page *page, const char *title, figure what, const chart_line *lines, size_t count)
{
    const GArray *deadlines = page->opts->deadlines_ms;
    const bool one_deadline = what != DROPS_SO_FAR && deadlines && deadlines->len == 1;
    const double limit = one_deadline ? options_for_camera(deadlines, 0) : 0;
    report_add_lines(page->report, &(line_chart){ .title = title,
                                                  .x_label = "time, s",
                                                  .y_label = what == DROPS_SO_FAR ? "frames so far" : "ms",
                                                  .lines = lines,
                                                  .line_count = count,
                                                  .limit_name = limit > 0 ? "deadline" : NULL,
                                                  .limit = limit });
}

static void add_camera_chart(run_page *page, const tally *t, const char *title, figure what)
{
    const guint count = t->cameras->len;
    curve *curves = g_new(curve, count);
    g_autofree chart_line *lines = g_new(chart_line, count);
    for (guint i = 0; i < count; i++) {
        g_snprintf(curves[i].name, sizeof curves[i].name, "camera %d", tally_camera(t, i)->number);
        lines[i] = plot(&curves[i], history_of(page, i), what);
    }
    add_chart(page, title, what, lines, count);
    g_free(curves);
}

static void add_cameras(run_page *page, const tally *t)
{
    g_autoptr(table) rows = table_create("camera|frames in|results|dropped|late|faults|mean latency, ms|work");
    g_autoptr(table) sources = table_create("camera|source");
    for (guint i = 0; i < t->cameras->len; i++) {
        const camera_tally *cam = tally_camera(t, i);
        const int64_t counts[] = { cam->number,        cam->frames_in, cam->latency.count,
                                   tally_dropped(cam), cam->late,      cam->faults };
        for (size_t k = 0; k < G_N_ELEMENTS(counts); k++)
            table_add(rows, "%" G_GINT64_FORMAT, counts[k]);
        table_add(rows, "%.2f", cam->latency.sum_ns / 1e6 / MAX(cam->latency.count, 1));
        table_add(rows, "%.2f", cam->work / MAX(cam->latency.count, 1));
        table_add(sources, "%d", cam->number);
        table_add(sources, "%s", cam->name ? cam->name : "");
    }
    report_add_section(page->report, "Cameras");
    report_add_table(page->report, sources);
    report_add_table(page->report, rows);
}

static void add_latency(run_page *page, const tally *t)
{
    report_add_section(page->report, "Latency");
    report_add_text(page->report, "From capture to result. Each point is the slowest frame of its period.");
    add_camera_chart(page, t, "Latency over time", LONGEST_MS);
}

static void add_stages(run_page *page, const tally *t)
{
    const guint count = t->cameras->len;
    g_auto(GStrv) names = g_new0(char *, count + 1);
    g_autofree double *means_ms = g_new(double, (size_t)STAGE_COUNT *count);
    for (guint i = 0; i < count; i++) {
        const camera_tally *cam = tally_camera(t, i);
        names[i] = g_strdup_printf("camera %d", cam->number);
        for (int s = 0; s < STAGE_COUNT; s++)
            means_ms[i * STAGE_COUNT + s] = cam->stage_ns[s] / 1e6 / MAX(cam->latency.count, 1);
    }
    report_add_section(page->report, "Stages");
    report_add_text(page->report, "Latency is queue, pre, infer and post. Source is the time to decode a frame or to "
                                  "wait for it, and output the time to write its result.");
    report_add_bars(page->report, &(bar_chart){ .title = "A frame's mean time in each stage",
                                                .unit = "ms",
                                                .bars = (const char *const *)names,
                                                .bar_count = count,
                                                .parts = stage_names,
                                                .part_count = STAGE_COUNT,
                                                .values = means_ms });
}

static void add_ticks(run_page *page, const tally *t)
{
    curve mean = { .name = "mean" }, longest = { .name = "longest" };
    const chart_line lines[] = { plot(&mean, &page->ticks, MEAN_MS), plot(&longest, &page->ticks, LONGEST_MS) };
    report_add_section(page->report, "Ticks");
    report_add_text(page->report, "%" G_GINT64_FORMAT " ticks took %.2f ms on average, from trigger to last result.",
                    t->ticks.count, t->ticks.sum_ns / 1e6 / t->ticks.count);
    add_chart(page, "Ticks over time", MEAN_MS, lines, G_N_ELEMENTS(lines));
}

static void add_drops(run_page *page, const tally *t)
{
    g_autoptr(GString) headings = g_string_new("camera");
    for (int reason = 0; reason < DROP_COUNT; reason++)
        g_string_append_printf(headings, "|%s", drop_names[reason]);
    g_autoptr(table) rows = table_create(headings->str);
    int64_t dropped = 0;
    for (guint i = 0; i < t->cameras->len; i++) {
        dropped += tally_dropped(tally_camera(t, i));
        table_add(rows, "%d", tally_camera(t, i)->number);
        for (int reason = 0; reason < DROP_COUNT; reason++)
            table_add(rows, "%" G_GINT64_FORMAT, tally_camera(t, i)->drops[reason]);
    }
    report_add_section(page->report, "Drops");
    if (!dropped) {
        report_add_text(page->report, "No frame was dropped.");
        return;
    }
    report_add_table(page->report, rows);
    add_camera_chart(page, t, "Drops over time", DROPS_SO_FAR);
}

static void add_batches(run_page *page, const tally *t)
{
    g_autoptr(table) arrangements = table_create("arrangement|frames");
    for (int i = ABR_ARRANGE_PER_CORE; i < ARRANGEMENT_COUNT; i++) {
        table_add(arrangements, "%s", abr_arrangement_name(i));
        table_add(arrangements, "%" G_GINT64_FORMAT, t->arranged[i]);
    }
    g_autoptr(table) sizes = table_create("batch size|frames");
    for (int i = 0; i <= BATCH_BOUNDS; i++) {
        if (!t->batch_buckets[i])
            continue;
        const int least = i ? batch_bounds[i - 1] + 1 : 1, most = i < BATCH_BOUNDS ? batch_bounds[i] : t->largest_batch;
        if (least == most)
            table_add(sizes, "%d", least);
        else
            table_add(sizes, "%d to %d", least, most);
        table_add(sizes, "%" G_GINT64_FORMAT, t->batch_buckets[i]);
    }
    report_add_section(page->report, "Batches");
    report_add_table(page->report, arrangements);
    report_add_table(page->report, sizes);
}

bool run_page_write(run_page *page, const tally *t, const verdict *v, GError **error)
{
    add_cameras(page, t);
    if (t->frames) {
        add_latency(page, t);
        add_stages(page, t);
        if (t->ticks.count)
            add_ticks(page, t);
        add_batches(page, t);
    }
    add_drops(page, t);
    return report_write(page->report, v, error);
}
