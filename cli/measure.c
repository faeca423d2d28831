#include "measure.h"

#include "tensors.h"
#include "values.h"

#include <math.h>

#define SEED 1
#define WARM_UP_NS 200000000
#define BUDGET_NS 2000000000
#define FEWEST_RUNS 5
#define MOST_RUNS 100000
#define MOST_PROFILES 25u

/* One batch, ready to run again and again. */
typedef struct {
    abr_model *model;
    GPtrArray *inputs;
    abr_request request;
    int requests;
    abr_stream *stream; /* If there are several requests. */
    abr_error failure;  /* Its code is ABR_OK until one fails. */
} workload;

/* 0 if the batch is free. */
static int64_t fixed_batch(const loaded_model *loaded)
{
    const abr_tensor *first = abr_model_input(loaded->model, 0);
    if (!first || first->rank < 1)
        return 1;
    return first->dims[0] < 0 ? 0 : CLAMP(first->dims[0], 1, G_MAXINT);
}

int measure_smallest_batch(const loaded_model *loaded)
{
    return (int)MAX(fixed_batch(loaded), 1);
}

/* A free first dimension takes the batch. The other free ones take the size, so a lone one is the width. */
static bool bind_shape(abr_tensor *shape, const abr_settings *settings, int batch, GError **error)
{
    if (shape->rank < 0)
        return fail(error, "the model does not say what shape its input '%s' has", shape->name);
    const int sides[] = { settings->width, settings->height };
    size_t used = 0;
    for (int i = shape->rank - 1; i >= 0; i--) {
        if (shape->dims[i] >= 0)
            continue;
        if (i > 0 && used == G_N_ELEMENTS(sides))
            return fail(error, "input '%s' leaves more sizes open than --size can give", shape->name);
        shape->dims[i] = i == 0 ? batch : sides[used++];
        if (shape->dims[i] == 0)
            return fail_usage(error, "input '%s' leaves a size open: give --size", shape->name);
    }
    return true;
}

static void on_result(abr_result *result, void *context)
{
    const abr_error *failure = abr_result_describe(result)->error;
    if (failure)
        ((workload *)context)->failure = *failure;
}

static bool workload_prepare(workload *work, const loaded_model *loaded, int batch, GError **error)
{
    const int64_t fixed = fixed_batch(loaded);
    *work = (workload){ .model = loaded->model,
                        .inputs = g_ptr_array_new_with_free_func(g_free),
                        .request = ABR_INIT(abr_request),
                        .requests = fixed ? (int)(batch / fixed) : 1 };
    if (fixed && batch % fixed != 0)
        return fail_usage(error, "--batch %d is no multiple of the model's fixed batch of %d", batch, (int)fixed);

    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (size_t i = 0; i < loaded->info->input_count; i++) {
        abr_tensor shape = *abr_model_input(loaded->model, i);
        if (!bind_shape(&shape, &loaded->settings, batch / work->requests, error))
            return false;
        abr_tensor *input = tensor_random(&shape, random, error);
        if (!input)
            return false;
        g_ptr_array_add(work->inputs, input);
    }
    work->request.inputs = (const abr_tensor *const *)work->inputs->pdata;
    work->request.input_count = work->inputs->len;
    if (work->requests == 1)
        return true;

    abr_stream_options stream_options = ABR_INIT(abr_stream_options);
    stream_options.on_result = on_result;
    stream_options.context = work;
    stream_options.depth = work->requests;
    work->stream = abr_stream_create(work->model, &stream_options, &work->failure);
    return work->stream || fail_library(error, &work->failure);
}

static void workload_clear(workload *work)
{
    abr_stream_destroy(work->stream);
    g_clear_pointer(&work->inputs, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(workload, workload_clear)

static bool workload_run(workload *work, GError **error)
{
    abr_error cause;
    if (!work->stream) {
        g_autoptr(abr_result) result = abr_model_run(work->model, &work->request, &cause);
        return result || fail_library(error, &cause);
    }
    for (int i = 0; i < work->requests; i++)
        if (!abr_stream_submit(work->stream, &work->request, &cause))
            return fail_library(error, &cause);
    abr_stream_drain(work->stream);
    return work->failure.code == ABR_OK || fail_library(error, &work->failure);
}

static abr_result *workload_profile(const workload *work, GError **error)
{
    abr_request request = work->request;
    request.profile = true;
    abr_error cause;
    abr_result *result = abr_model_run(work->model, &request, &cause);
    if (!result)
        fail_library(error, &cause);
    return result;
}

static int compare_times(gconstpointer a, gconstpointer b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* Sorts `times`. */
static double median(double *times, guint count)
{
    qsort(times, count, sizeof *times, compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

/* `runs` is 0 for as many as fit in the budget. */
static bool time_runs(measurement *result, workload *work, guint runs, GError **error)
{
    const int64_t warm_ns = abr_now_ns() + WARM_UP_NS;
    do {
        if (!workload_run(work, error))
            return false;
    } while (abr_now_ns() < warm_ns);

    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(double));
    const int64_t end_ns = abr_now_ns() + BUDGET_NS;
    while (times->len < (runs ? runs : abr_now_ns() < end_ns ? MOST_RUNS : FEWEST_RUNS)) {
        const int64_t start_ns = abr_now_ns();
        if (!workload_run(work, error))
            return false;
        const double time_ns = (double)(abr_now_ns() - start_ns);
        g_array_append_val(times, time_ns);
    }
    double *sorted = &g_array_index(times, double, 0);
    result->runs = times->len;
    result->median_ns = median(sorted, times->len);
    result->min_ns = sorted[0];
    result->p99_ns = sorted[(size_t)ceil(0.99 * times->len) - 1];
    return true;
}

/* Only the steps know the cost at this size. They are copied, since their result holds the outputs too. */
static bool describe_steps(measurement *result, const workload *work, bool layers, GError **error)
{
    g_autoptr(abr_result) profile = workload_profile(work, error);
    if (!profile)
        return false;
    result->step_count = layers ? abr_result_describe(profile)->step_count : 0;
    result->steps = g_new(timed_step, result->step_count);
    for (size_t i = 0; abr_result_step(profile, i); i++) {
        const abr_step_info *step = abr_result_step(profile, i);
        result->multiply_adds += step->multiply_adds * work->requests;
        if (i < result->step_count)
            result->steps[i] = (timed_step){ g_strdup(step->name), g_strdup(step->kind), g_strdup(step->shape),
                                             step->multiply_adds, 0 };
    }
    return true;
}

/* In runs of their own, because timing each step slows the whole. */
static bool time_steps(measurement *result, const workload *work, GError **error)
{
    const size_t steps = result->step_count;
    const guint runs = MIN(result->runs, MOST_PROFILES);
    g_autoptr(GArray) table = g_array_new(FALSE, TRUE, sizeof(double));
    double *times = (double *)g_array_set_size(table, steps * runs)->data;
    for (guint run = 0; run < runs; run++) {
        g_autoptr(abr_result) profile = workload_profile(work, error);
        if (!profile)
            return false;
        for (size_t i = 0; i < steps && abr_result_step(profile, i); i++)
            times[i * runs + run] = (double)abr_result_step(profile, i)->time_ns;
    }
    for (size_t i = 0; i < steps; i++)
        result->steps[i].median_ns = median(times + i * runs, runs);
    return true;
}

bool measure(measurement *result, const loaded_model *loaded, const options *opts, int batch, GError **error)
{
    *result = (measurement){ .batch = batch };
    g_auto(workload) work = { 0 };
    if (!workload_prepare(&work, loaded, batch, error))
        return false;
    result->requests = work.requests;
    result->shape = work.inputs->len ? value_shape_text(work.inputs->pdata[0]) : g_strdup("none");

    return describe_steps(result, &work, opts->layers, error) && time_runs(result, &work, opts->runs, error) &&
           (!opts->layers || time_steps(result, &work, error));
}

void measurement_clear(measurement *result)
{
    g_free(result->shape);
    for (size_t i = 0; i < result->step_count; i++) {
        g_free(result->steps[i].name);
        g_free(result->steps[i].kind);
        g_free(result->steps[i].shape);
    }
    g_free(result->steps);
}
