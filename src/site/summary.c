#include "summary.h"

#include "incremental_summary.h"

void summary_show_progress(const abr_site *site)
{
    const int64_t start_ns = site->start_ns;
    int64_t done = 0, dropped = 0, expected = 0;
    bool endless = false;
    for (const camera *cam = site->cameras; cam != site->cameras + site->count; cam++) {
        if (!cam->source)
            continue;
        const int64_t length = source_length(cam->source);
        endless |= length < 0;
        expected += MAX(length, cam->decoded);
        done += start_ns ? cam->done + cam->skipped + cam->passed : cam->decoded;
        dropped += camera_dropped(cam);
    }
    g_autoptr(GString) text = g_string_new(start_ns ? "" : "preloading ");
    g_string_append_printf(text, "%" G_GINT64_FORMAT " frames", done);
    if (dropped)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " dropped", dropped);
    const double fraction = endless || !expected ? -1 : (double)(done + dropped) / expected;
    if (start_ns && done) {
        const double seconds = (abr_now_ns() - start_ns) / 1e9;
        g_string_append_printf(text, ", %.1f a second", done / seconds);
        if (fraction > 0) {
            const long left = (long)(seconds / fraction - seconds);
            g_string_append_printf(text, ", %ld:%02ld left", left / 60, left % 60);
        }
    }
    site->run.opts->show_progress(fraction, text->str);
}

static void add_spread(GString *text, const histogram *times)
{
    g_string_append_printf(text, " %8.2f %8.2f %8.2f", histogram_quantile_ns(times, 0.5) / 1e6,
                           histogram_quantile_ns(times, 0.99) / 1e6, times->max_ns / 1e6);
}

static void add_camera(GString *text, const camera *cam)
{
    const camera_times *times = &cam->times;
    g_string_append_printf(text, "\n%6d %7" G_GINT64_FORMAT " %7" G_GINT64_FORMAT, cam->number, cam->done,
                           camera_dropped(cam));
    if (cam->done) {
        const double to_mean_ms = 1e-6 / cam->done;
        g_string_append_printf(text, " %7.1f",
                               1e9 * cam->done / MAX(times->last_result_ns - times->first_capture_ns, 1));
        add_spread(text, &times->total);
        g_string_append_printf(text, " %8.2f %6.2f %8.2f %6.2f", times->queue_ns * to_mean_ms,
                               times->pre_ns * to_mean_ms, times->infer_ns * to_mean_ms, times->post_ns * to_mean_ms);
    } else {
        g_string_append_printf(text, "%67s", "");
    }
    g_string_append_printf(text, "  %s", cam->name);
}

static const char *last_state(const camera *cam)
{
    if (!cam->live)
        return "";
    return cam->health.up ? "  up" : cam->health.faults ? "  down" : "  no frame yet";
}

static void add_accounts(GString *text, const abr_site *site)
{
    bool wanted = false;
    for (const camera *cam = site->cameras; cam != site->cameras + site->count; cam++)
        wanted |= cam->live || cam->late || camera_dropped(cam);
    if (!wanted)
        return;
    g_string_append(text, "\n\n"
                          "                          ---------- dropped ----------\n"
                          "camera frames in  results  replaced  deadline     other      late    faults  at the end");
    for (const camera *cam = site->cameras; cam != site->cameras + site->count; cam++) {
        const int64_t rest[] = { cam->lost[LOSS_REPLACED], cam->lost[LOSS_DEADLINE], cam->lost[LOSS_OTHER], cam->late,
                                 cam->health.faults };
        g_string_append_printf(text, "\n%6d %9" G_GINT64_FORMAT " %8" G_GINT64_FORMAT, cam->number, cam->taken,
                               cam->done);
        for (size_t i = 0; i < G_N_ELEMENTS(rest); i++)
            g_string_append_printf(text, " %9" G_GINT64_FORMAT, rest[i]);
        g_string_append(text, last_state(cam));
    }
}

static void add_skipped(GString *text, const abr_site *site)
{
    int64_t skipped = 0;
    for (const camera *cam = site->cameras; cam != site->cameras + site->count; cam++)
        skipped += cam->skipped;
    if (skipped)
        g_string_append_printf(text, "\n\n%" G_GINT64_FORMAT " frames were skipped by --fps.", skipped);
}

bool summary_write(abr_site *site, GError **error)
{
    g_autoptr(GString) text = g_string_new(
        "                               ------- latency, ms ------ ----------- mean, ms ----------\n"
        "camera  frames dropped     fps   median      p99      max    queue    pre    infer   post  source");
    bool any = false;
    for (const camera *cam = site->cameras; cam != site->cameras + site->count; cam++) {
        add_camera(text, cam);
        any |= cam->done > 0 || (cam->live && cam->taken > 0);
    }
    if (site->ticks.count) {
        g_string_append_printf(text, "\n%6s %7" G_GUINT64_FORMAT "%16s", "tick", site->ticks.count, "");
        add_spread(text, &site->ticks);
        g_string_append_printf(text, "    %" G_GINT64_FORMAT " late at %.10g Hz", site->late_ticks,
                               site->run.opts->trigger_hz);
    }
    if (site->run.opts->tolerance != NOT_GIVEN)
        incremental_summary_add(text, site);
    add_accounts(text, site);
    add_skipped(text, site);
    const bool watched = monitor_finish(site->run.monitor, verifier_cost(site->run.verifier), text, error);
    if (any)
        site->summary = options_respell(site->run.opts, text->str);
    return watched;
}
