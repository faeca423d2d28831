#include "output.h"

#include "report/format.h"
#include "util/secrets.h"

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
    g_auto(GStrv) sentences = curve_describe(&s->costs);
    for (char **sentence = sentences; *sentence; sentence++)
        format_paragraph(text, "\n", 2, *sentence);
    g_string_append(text, "\n\n");
    verdict_describe(&s->found, text);
}

static table *tabulate_series(const benchmark *all)
{
    table *t = table_create("series|fixed ms|ms an image|best for latency|for throughput|gain|images/s|verdict");
    for (guint i = 0; i < all->series->len; i++) {
        const series *s = &g_array_index(all->series, series, i);
        const curve *c = &s->costs;
        const double best_ns = c->for_throughput.ns / c->for_throughput.images;
        table_add(t, "%s", s->name);
        table_add(t, "%s", c->fitted ? format_ms(c->fixed_ns).text : "-");
        table_add(t, "%s", format_ms(c->fitted ? c->per_image_ns : best_ns).text);
        table_add(t, "%d", c->for_latency.images);
        table_add(t, "%d", c->for_throughput.images);
        table_add(t, "%.2f", c->smallest.ns / c->smallest.images / best_ns);
        table_add(t, "%.1f", 1e9 / best_ns);
        table_add(t, s->found.starved_by ? "%s: %s" : "%s", verdict_name(s->found.kind), s->found.starved_by);
    }
    return t;
}

GString *benchmark_as_text(const benchmark *all, const options *opts)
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

static void plot_batches(report *page, const benchmark *all, bool per_image)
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
    g_auto(GStrv) sentences = curve_describe(&s->costs);
    report_add_section(page, s->name);
    report_add_list(page, sentences);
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

bool benchmark_write_report(const benchmark *all, const options *opts, GError **error)
{
    report *page = all->page;
    if (!page)
        return true;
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

static json_t *layers_as_json(const measurement *m)
{
    json_t *layers = json_array();
    for (guint i = 0; i < m->steps->len; i++) {
        const timed_step *step = &g_array_index(m->steps, timed_step, i);
        const double ns = step->median_ns;
        json_array_append_new(layers, json_pack("{so so so so so so}", "name", value_text(step->name), "kind",
                                                value_text(step->kind), "shape", value_text(step->shape), "median_ms",
                                                value_rounded(ns / 1e6, 6), "gflops",
                                                value_rounded(measure_gflops(step->multiply_adds, ns), 3), "share",
                                                value_rounded(step->share, 5)));
    }
    return layers;
}

static void add_names(json_t *json, const series *s)
{
    json_object_set_new(json, "device", value_text(s->device));
    if (s->device_name)
        json_object_set_new(json, "device_name", value_text(s->device_name));
    json_object_set_new(json, "precision", value_text(s->precision));
    json_object_set_new(json, "size", value_text(s->size));
}

static json_t *measurement_as_json(const series *s, const measurement *m, bool layers)
{
    json_t *json =
        json_pack("{si si ss si}", "batch", m->batch, "requests", m->requests, "input", m->shape, "runs", (int)m->runs);
    json_object_set_new(json, "median_ms", value_ms(m->median_ns));
    json_object_set_new(json, "min_ms", value_ms(m->min_ns));
    json_object_set_new(json, "p99_ms", value_ms(m->p99_ns));
    json_object_set_new(json, "per_image_ms", value_ms(m->median_ns / m->batch));
    json_object_set_new(json, "gflops",
                        m->cost_known ? value_rounded(measure_gflops(m->multiply_adds, m->median_ns), 3) : json_null());
    json_object_set_new(json, "noise", value_rounded(m->noise, 3));
    if (s->device_name)
        json_object_set_new(json, "device_ms", value_device_ms(m->device));
    add_names(json, s);
    if (layers)
        json_object_set_new(json, "layers", layers_as_json(m));
    return json;
}

static json_t *series_as_json(const series *s)
{
    const curve *c = &s->costs;
    json_t *json = json_object();
    add_names(json, s);
    json_object_set_new(json, "costs",
                        !c->fitted ? json_null()
                                   : json_pack("{so so so si si}", "fixed_ms", value_rounded(c->fixed_ns / 1e6, 4),
                                               "per_image_ms", value_rounded(c->per_image_ns / 1e6, 4), "misfit",
                                               value_rounded(c->fit_error, 3), "best_for_latency",
                                               c->for_latency.images, "best_for_throughput", c->for_throughput.images));
    json_object_set_new(json, "verdict", verdict_as_json(&s->found));
    return json;
}

json_t *benchmark_as_json(const benchmark *all, const options *opts)
{
    const series *first = &g_array_index(all->series, series, 0);
    json_t *results = json_array(), *summaries = json_array(), *skipped = json_array();
    for (const series *s = first; s != first + all->series->len; s++) {
        for (guint i = 0; i < s->measurements->len; i++)
            json_array_append_new(
                results, measurement_as_json(s, &g_array_index(s->measurements, measurement, i), opts->layers));
        json_array_append_new(summaries, series_as_json(s));
    }
    for (guint i = 0; i < all->skipped->len; i++)
        json_array_append_new(skipped, value_text(all->skipped->pdata[i]));
    return json_pack("{so ss ss ss si so so so so so}", "model", value_text(opts->model), "backend", first->backend,
                     "device", first->device, "kernels", first->kernels, "threads", first->threads, "load_ms",
                     value_ms((double)first->load_ns), "results", results, "series", summaries, "skipped", skipped,
                     "verdict", verdict_as_json(&first->found));
}
