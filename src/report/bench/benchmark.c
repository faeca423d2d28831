#include "benchmark.h"

#include "util/pinned.h"

static void clear_series(gpointer data)
{
    series *s = data;
    g_free(s->backend);
    g_free(s->device);
    g_free(s->precision);
    g_free(s->kernels);
    g_free(s->hardware);
    g_free(s->device_name);
    g_free(s->size);
    g_free(s->name);
    g_clear_pointer(&s->measurements, g_array_unref);
    verdict_clear(&s->found);
}

static void find_verdict(series *s)
{
    const measurement *all = &g_array_index(s->measurements, measurement, 0), *largest = all;
    curve_point *points = g_new(curve_point, s->measurements->len);
    for (guint i = 0; i < s->measurements->len; i++) {
        points[i] = (curve_point){ all[i].batch, all[i].median_ns, all[i].noise };
        largest = all[i].batch > largest->batch ? &all[i] : largest;
    }
    s->costs = curve_analyse(points, s->measurements->len);
    g_free(points);
    verdict_input facts = largest->facts;
    facts.fixed_ns = s->costs.fixed_ns;
    facts.per_image_ns = s->costs.per_image_ns;
    s->found = verdict_classify(&facts);
}

static bool add_series(benchmark *result, const abr_cascade *cascade, const options *opts, progress_part part,
                       GError **error)
{
    const abr_settings *settings = &cascade->settings;
    series s = { .backend = g_strdup(cascade->info->backend),
                 .device = g_strdup(cascade->info->device),
                 .precision = g_strdup(cascade->info->precision),
                 .kernels = g_strdup(cascade->info->kernels),
                 .hardware = cascade_hardware(cascade),
                 .device_name = g_strdup(cascade->info->device_name),
                 .size = settings->height ? g_strdup_printf("%dx%d", settings->height, settings->width) : NULL,
                 .threads = abr_engine_threads(cascade->engine),
                 .load_ns = cascade->load_ns };
    s.name = g_strjoin(", ", s.device, s.precision, s.size, NULL);
    part.doing = s.name;
    s.measurements = measure_batches(cascade, opts, part, error);
    if (!s.measurements) {
        clear_series(&s);
        return false;
    }
    find_verdict(&s);
    g_array_append_val(result->series, s);
    return true;
}

static void skip(benchmark *result, const GError *cause)
{
    result->failed |= failure_status(cause) != STATUS_USAGE;
    if (!g_ptr_array_find_with_equal_func(result->skipped, cause->message, g_str_equal, NULL))
        g_ptr_array_add(result->skipped, g_strdup(cause->message));
}

static void add_sizes(benchmark *result, abr_cascade *cascade, const options *opts, progress_part whole)
{
    const guint count = opts->sizes ? opts->sizes->len / 2 : 1;
    for (guint i = 0; i < count; i++) {
        const double span = (whole.to - whole.from) / count;
        const progress_part part = { .from = whole.from + i * span, .to = whole.from + (i + 1) * span };
        const double *size = opts->sizes ? &g_array_index(opts->sizes, double, 2 * i) : NULL;
        g_autoptr(GError) refusal = NULL;
        if ((!size || cascade_resize(cascade, size, &refusal)) && add_series(result, cascade, opts, part, &refusal))
            continue;
        if (size)
            g_prefix_error(&refusal, "size %gx%g: ", size[0], size[1]);
        skip(result, refusal);
    }
}

static bool log_skipped(const benchmark *result, const options *opts, GError **error)
{
    const bool any_ran = result->series->len > 0;
    const guint told = result->skipped->len - !any_ran;
    for (guint i = 0; i < told; i++)
        options_log(opts, "%s%s", any_ran ? "skipped: " : "", (char *)result->skipped->pdata[i]);
    return any_ran || (result->failed ? fail : fail_usage)(error, "%s", (char *)result->skipped->pdata[told]);
}

bool benchmark_run(benchmark *result, const options *opts, GError **error)
{
    *result = (benchmark){ .series = g_array_new(FALSE, FALSE, sizeof(series)),
                           .skipped = g_ptr_array_new_with_free_func(g_free) };
    g_array_set_clear_func(result->series, clear_series);
    if (!report_open(&result->page, opts, "bench", error))
        return false;
    const guint devices = opts->devices ? g_strv_length(opts->devices) : 1;
    const guint precisions = opts->precisions ? g_strv_length(opts->precisions) : 1;
    const guint count = devices * precisions;
    for (guint i = 0; i < count; i++) {
        options one = *opts;
        one.device = opts->devices ? opts->devices[i / precisions] : NULL;
        one.precision = opts->precisions ? opts->precisions[i % precisions] : NULL;
        const progress_part part = { .from = (double)i / count, .to = (i + 1.0) / count };
        g_autoptr(GError) refusal = NULL;
        g_autoptr(abr_cascade) cascade = cascade_load(&one, NULL, &refusal);
        if (!cascade) {
            skip(result, refusal);
            continue;
        }
        pinning_serve(cascade->model, opts->pin_limit_mb);
        add_sizes(result, cascade, &one, part);
        pinning_release(cascade->model);
    }
    return log_skipped(result, opts, error);
}

void benchmark_clear(benchmark *result)
{
    g_clear_pointer(&result->series, g_array_unref);
    g_clear_pointer(&result->skipped, g_ptr_array_unref);
    report_destroy(result->page);
}
