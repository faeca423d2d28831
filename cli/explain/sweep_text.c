/* A sweep's tables and sentences, on a terminal and in a report. */
#include "sweep_output.h"

#include "../console.h"
#include "report/prose.h"

#include <stdlib.h>

#define DEVICE_TITLE "The device's part in a mean run"

static char *describe_setup(const series *s)
{
    return g_strdup_printf("Measured with %s on %s: %s, loaded in %.1f ms", s->backend, s->name, s->hardware,
                           (double)s->load_ns / 1e6);
}

static table *tabulate_batches(const series *s)
{
    table *t = table_create("batch|median ms|min ms|p99 ms|noise|ms an image|GFLOP/s|runs|input");
    for (guint i = 0; i < s->measurements->len; i++) {
        const measurement *m = &g_array_index(s->measurements, measurement, i);
        table_add(t, "%d", m->batch);
        table_add(t, "%.3f", m->median_ns / 1e6);
        table_add(t, "%.3f", m->min_ns / 1e6);
        table_add(t, "%.3f", m->p99_ns / 1e6);
        table_add(t, m->runs > 1 ? "%.0f%%" : "-", 100 * m->noise);
        table_add(t, "%.3f", m->median_ns / 1e6 / m->batch);
        table_add(t, m->cost_known ? "%.1f" : "-", measure_gflops(m->multiply_adds, m->median_ns));
        table_add(t, "%u", m->runs);
        if (m->requests > 1)
            table_add(t, "%s, in %d requests: the model's batch is fixed", m->shape, m->requests);
        else
            table_add(t, "%s", m->shape);
    }
    return t;
}

static table *tabulate_device(const series *s)
{
    table *t = table_create("batch|upload ms|launch ms|compute ms|download ms|images a launch");
    for (guint i = 0; i < s->measurements->len; i++) {
        const measurement *m = &g_array_index(s->measurements, measurement, i);
        table_add(t, "%d", m->batch);
        table_add(t, "%.3f", m->device.upload_ns / 1e6);
        table_add(t, "%.3f", m->device.launch_ns / 1e6);
        table_add(t, "%.3f", m->device.compute_ns / 1e6);
        table_add(t, "%.3f", m->device.download_ns / 1e6);
        table_add(t, "%.1f", m->facts.launch.images);
    }
    return t;
}

static table *tabulate_steps(const measurement *m)
{
    table *t = table_create("median ms|GFLOP/s|share|kind|output|name");
    for (guint i = 0; i < m->steps->len; i++) {
        const timed_step *step = &g_array_index(m->steps, timed_step, i);
        g_autofree char *name = secrets_sanitize(step->name);
        table_add(t, "%.3f", step->median_ns / 1e6);
        table_add(t, "%.1f", measure_gflops(step->multiply_adds, step->median_ns));
        table_add(t, "%.1f%%", 100 * step->share);
        table_add(t, "%s", step->kind);
        table_add(t, "%s", step->shape);
        table_add(t, "%s", name);
    }
    return t;
}

static void describe_series(const series *s, bool layers, GString *text)
{
    g_autofree char *setup = describe_setup(s);
    g_autoptr(table) batches = tabulate_batches(s);
    g_string_append_printf(text, "%s\n", setup);
    table_describe(batches, text);
    if (s->device_name) {
        g_autoptr(table) device = tabulate_device(s);
        g_string_append(text, "\n\n" DEVICE_TITLE);
        table_describe(device, text);
    }
    for (guint i = 0; layers && i < s->measurements->len; i++) {
        const measurement *m = &g_array_index(s->measurements, measurement, i);
        g_autoptr(table) steps = tabulate_steps(m);
        g_string_append_printf(text, "\n\nSteps for an input of %s", m->shape);
        table_describe(steps, text);
    }
    g_string_append_c(text, '\n');
    g_auto(GStrv) findings = curve_describe(&s->costs);
    for (char **finding = findings; *finding; finding++)
        prose_wrap(text, "\n", 2, *finding);
    g_string_append(text, "\n\n");
    verdict_describe(&s->found, text);
}

static table *tabulate_series(const sweep *all)
{
    table *t = table_create("series|fixed ms|ms an image|best for latency|for throughput|gain|images/s|verdict");
    for (guint i = 0; i < all->series->len; i++) {
        const series *s = &g_array_index(all->series, series, i);
        const curve *c = &s->costs;
        const double best_ns = c->for_throughput.ns / c->for_throughput.images;
        table_add(t, "%s", s->name);
        table_add(t, "%s", c->fitted ? prose_ms(c->fixed_ns).text : "-");
        table_add(t, "%s", prose_ms(c->fitted ? c->per_image_ns : best_ns).text);
        table_add(t, "%d", c->for_latency.images);
        table_add(t, "%d", c->for_throughput.images);
        table_add(t, "%.2f", c->smallest.ns / c->smallest.images / best_ns);
        table_add(t, "%.1f", 1e9 / best_ns);
        table_add(t, s->found.starved_by ? "%s: %s" : "%s", verdict_name(s->found.kind), s->found.starved_by);
    }
    return t;
}

GString *sweep_as_text(const sweep *all, const options *opts)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < all->series->len; i++) {
        g_string_append(text, i ? "\n\n\n" : "");
        describe_series(&g_array_index(all->series, series, i), opts->layers, text);
    }
    if (all->series->len > 1) {
        g_autoptr(table) compared = tabulate_series(all);
        g_string_append(text, "\n\n");
        table_describe(compared, text);
    }
    return text;
}

static int by_batch(const void *a, const void *b)
{
    return ((const measurement *)a)->batch - ((const measurement *)b)->batch;
}

static void plot_batches(report *page, const sweep *all, bool per_image)
{
    const guint count = g_array_index(all->series, series, 0).measurements->len;
    g_autofree chart_line *lines = g_new(chart_line, all->series->len);
    g_autofree double *x = g_new(double, count), *y = g_new(double, (size_t)count * all->series->len);
    for (guint k = 0; k < all->series->len; k++) {
        const series *s = &g_array_index(all->series, series, k);
        g_autofree measurement *sorted = g_memdup2(s->measurements->data, count * sizeof *sorted);
        qsort(sorted, count, sizeof *sorted, by_batch);
        for (guint i = 0; i < count; i++) {
            x[i] = sorted[i].batch;
            y[k * count + i] = sorted[i].median_ns / 1e6 / (per_image ? x[i] : 1);
        }
        lines[k] = (chart_line){ .name = s->name, .x = x, .y = y + k * count, .count = count };
    }
    report_add_lines(page, &(line_chart){ .title = per_image ? "Time of each image" : "Time of a batch",
                                          .x_label = "batch",
                                          .y_label = per_image ? "ms an image" : "median ms",
                                          .lines = lines,
                                          .line_count = all->series->len,
                                          .whole_x = true,
                                          .log_x = per_image });
}

static void report_series(report *page, const series *s, bool layers, bool with_verdict)
{
    g_autofree char *setup = describe_setup(s);
    g_autoptr(table) batches = tabulate_batches(s);
    g_auto(GStrv) findings = curve_describe(&s->costs);
    report_add_section(page, s->name);
    report_add_list(page, findings);
    report_add_table(page, batches);
    if (s->device_name) {
        g_autoptr(table) device = tabulate_device(s);
        report_add_text(page, DEVICE_TITLE ":");
        report_add_table(page, device);
    }
    if (with_verdict)
        report_add_text(page, "%s %s %s", s->found.headline, s->found.figures, s->found.batches);
    report_add_text(page, "%s.", setup);
    for (guint i = 0; layers && i < s->measurements->len; i++) {
        const measurement *m = &g_array_index(s->measurements, measurement, i);
        g_autoptr(table) steps = tabulate_steps(m);
        report_add_text(page, "Steps for an input of %s:", m->shape);
        report_add_table(page, steps);
    }
}

bool sweep_write_report(const sweep *all, const options *opts, report *page, GError **error)
{
    const series *first = &g_array_index(all->series, series, 0);
    if (all->series->len > 1) {
        g_autoptr(table) compared = tabulate_series(all);
        report_add_text(page, "That verdict is for %s. The others have theirs below.", first->name);
        report_add_table(page, compared);
    }
    for (guint i = 0; i < all->skipped->len; i++) {
        g_autofree char *reason = secrets_sanitize(all->skipped->pdata[i]);
        report_add_text(page, "Skipped: %s.", reason);
    }
    plot_batches(page, all, false);
    plot_batches(page, all, true);
    for (const series *s = first; s != first + all->series->len; s++)
        report_series(page, s, opts->layers, s != first);
    return report_write(page, &first->found, error);
}
