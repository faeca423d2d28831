/* abreast bench: measurements as a table or as JSON. */
#include "commands.h"
#include "console.h"
#include "measure.h"
#include "values.h"

static double gflops(uint64_t multiply_adds, double ns)
{
    return ns > 0 ? 2.0 * multiply_adds / ns : 0;
}

/* Never 0, so that it can divide. */
static double sum_of_steps_ns(const measurement *m)
{
    double sum = 0;
    for (size_t i = 0; i < m->step_count; i++)
        sum += m->steps[i].median_ns;
    return MAX(sum, 1);
}

static json_t *layers_as_json(const measurement *m)
{
    json_t *layers = json_array();
    const double sum_ns = sum_of_steps_ns(m);
    for (size_t i = 0; i < m->step_count; i++) {
        const timed_step *step = &m->steps[i];
        const double ns = step->median_ns;
        json_array_append_new(layers, json_pack("{so so so so so so}", "name", value_text(step->name), "kind",
                                                value_text(step->kind), "shape", value_text(step->shape), "median_ms",
                                                value_rounded(ns / 1e6, 6), "gflops",
                                                value_rounded(gflops(step->multiply_adds, ns), 3), "share",
                                                value_rounded(ns / sum_ns, 5)));
    }
    return layers;
}

static json_t *measurement_as_json(const measurement *m, bool layers)
{
    json_t *json =
        json_pack("{si si ss si}", "batch", m->batch, "requests", m->requests, "input", m->shape, "runs", (int)m->runs);
    json_object_set_new(json, "median_ms", value_ms(m->median_ns));
    json_object_set_new(json, "min_ms", value_ms(m->min_ns));
    json_object_set_new(json, "p99_ms", value_ms(m->p99_ns));
    json_object_set_new(json, "per_image_ms", value_ms(m->median_ns / m->batch));
    json_object_set_new(json, "gflops", value_rounded(gflops(m->multiply_adds, m->median_ns), 3));
    if (layers)
        json_object_set_new(json, "layers", layers_as_json(m));
    return json;
}

static json_t *as_json(const loaded_model *loaded, const options *opts, const GArray *measurements)
{
    json_t *results = json_array();
    for (guint i = 0; i < measurements->len; i++)
        json_array_append_new(results, measurement_as_json(&g_array_index(measurements, measurement, i), opts->layers));
    const abr_model_info *info = loaded->info;
    return json_pack("{so ss ss ss si so so}", "model", value_text(opts->model), "backend", info->backend, "device",
                     info->device, "kernels", info->kernels, "threads", abr_engine_threads(loaded->engine), "load_ms",
                     value_ms((double)loaded->load_ns), "results", results);
}

static void add_layers(GString *text, const measurement *m)
{
    g_string_append_printf(text, "\n\nSteps for an input of %s\n%10s %8s %6s  %-22s %-18s %s", m->shape, "median ms",
                           "GFLOP/s", "share", "kind", "output", "name");
    const double sum_ns = sum_of_steps_ns(m);
    for (size_t i = 0; i < m->step_count; i++) {
        const timed_step *step = &m->steps[i];
        const double ns = step->median_ns;
        g_autofree char *name = console_sanitize(step->name);
        g_string_append_printf(text, "\n%10.3f %8.1f %5.1f%%  %-22s %-18s %s", ns / 1e6,
                               gflops(step->multiply_adds, ns), 100 * ns / sum_ns, step->kind, step->shape, name);
    }
}

static GString *as_text(const loaded_model *loaded, const options *opts, const GArray *measurements)
{
    const abr_model_info *info = loaded->info;
    const int threads = abr_engine_threads(loaded->engine);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s on %s, %d thread%s, %s kernels, loaded in %.1f ms\n\n", info->backend, info->device,
                    threads, threads == 1 ? "" : "s", info->kernels, loaded->load_ns / 1e6);
    g_string_append(text, "batch  median ms     min ms     p99 ms  ms an image  GFLOP/s    runs  input");
    for (guint i = 0; i < measurements->len; i++) {
        const measurement *m = &g_array_index(measurements, measurement, i);
        g_string_append_printf(text, "\n%5d %10.3f %10.3f %10.3f %12.3f %8.1f %7u  %s", m->batch, m->median_ns / 1e6,
                               m->min_ns / 1e6, m->p99_ns / 1e6, m->median_ns / 1e6 / m->batch,
                               gflops(m->multiply_adds, m->median_ns), m->runs, m->shape);
        if (m->requests > 1)
            g_string_append_printf(text, ", in %d requests: the model's batch is fixed", m->requests);
    }
    for (guint i = 0; opts->layers && i < measurements->len; i++)
        add_layers(text, &g_array_index(measurements, measurement, i));
    return text;
}

static bool measure_batches(GArray *measurements, const loaded_model *loaded, const options *opts, GError **error)
{
    const guint count = opts->batches ? opts->batches->len : 1;
    g_array_set_size(measurements, count);
    bool measured = true;
    for (guint i = 0; measured && i < count; i++) {
        const int batch = opts->batches ? (int)g_array_index(opts->batches, double, i) : measure_smallest_batch(loaded);
        g_autofree char *doing = g_strdup_printf("timing batch %d", batch);
        console_progress((double)i / count, doing);
        measured = measure(&g_array_index(measurements, measurement, i), loaded, opts, batch, error);
    }
    console_progress(0, NULL);
    return measured;
}

static bool bench(const options *opts, GError **error)
{
    g_auto(loaded_model) loaded = { 0 };
    g_autoptr(GArray) measurements = g_array_new(FALSE, TRUE, sizeof(measurement));
    g_array_set_clear_func(measurements, (GDestroyNotify)measurement_clear);
    if (!load_model(&loaded, opts, false, error) || !measure_batches(measurements, &loaded, opts, error))
        return false;
    if (opts->json)
        return value_print(as_json(&loaded, opts, measurements), error);
    g_autoptr(GString) text = as_text(&loaded, opts, measurements);
    return console_print(text->str, error);
}

const command bench_command = {
    .name = "bench",
    .mask = FOR_BENCH,
    .usage = "MODEL",
    .summary = "Times a model on seeded random inputs, tensor in to tensor out, after a warm-up.",
    .examples = "Examples:\n"
                "  abreast bench yolo11n.onnx --threads 1\n"
                "  abreast bench yolo11n_dynamic.onnx --batch 1,2,4 --size 384x640 --json\n"
                "  abreast bench yolo11n.onnx --layers",
    .main = bench,
};
