#include "measure.h"

#include "report/cpu_time.h"
#include "report/histogram.h"
#include "workload.h"

#define WARM_UP_NS 200000000
#define BUDGET_NS 2000000000
#define ROUNDS 5 /* The batches take turns, so that a slow spell of the machine falls on them all. */
#define MOST_RUNS 100000
#define MOST_PROFILES 25u
#define FEWEST_PROFILES 3u

/* One batch, while it is being measured. */
typedef struct {
    measurement *result;
    workload *work;
    histogram times, round_medians;
} batch_timer;

double measure_gflops(uint64_t multiply_adds, double ns)
{
    return ns > 0 ? 2.0 * (double)multiply_adds / ns : 0;
}

static void clear_step(gpointer data)
{
    timed_step *step = data;
    g_free(step->name);
    g_free(step->kind);
    g_free(step->shape);
}

static void clear_measurement(gpointer data)
{
    measurement *m = data;
    g_free(m->shape);
    g_clear_pointer(&m->steps, g_array_unref);
}

static void clear_timer(gpointer data)
{
    batch_timer *t = data;
    workload_destroy(t->work);
    histogram_clear(&t->times);
    histogram_clear(&t->round_medians);
}

/* Takes the multiply-adds at this size from one profiled run's steps. Copies them, since that result holds outputs too.
 */
static bool describe(const batch_timer *t, GError **error)
{
    measurement *m = t->result;
    const workload *work = t->work;
    m->requests = work->requests;
    m->shape = work->inputs->len ? value_shape_text(work->inputs->pdata[0]) : g_strdup("none");
    m->steps = g_array_new(FALSE, FALSE, sizeof(timed_step));
    g_array_set_clear_func(m->steps, clear_step);
    g_autoptr(abr_result) profile = workload_profile(work, error);
    const abr_step_info *info;
    for (size_t i = 0; profile && (info = abr_result_step(profile, i)); i++) {
        const timed_step step = { g_strdup(info->name), g_strdup(info->kind), g_strdup(info->shape),
                                  .multiply_adds = info->multiply_adds };
        g_array_append_val(m->steps, step);
        m->multiply_adds += info->multiply_adds * work->requests;
    }
    return profile;
}

static bool warm_up(workload *work, int64_t span_ns, GError **error)
{
    const int64_t end_ns = abr_now_ns() + span_ns;
    do {
        if (!workload_run(work, error))
            return false;
    } while (abr_now_ns() < end_ns);
    work->sums = (stage_sums){ 0 };
    return true;
}

/* `runs` is of all the rounds, or 0 for as many as fit in the budget. */
static bool time_round(batch_timer *t, int round, guint runs, GError **error)
{
    const guint most = runs ? runs * (round + 1) / ROUNDS - (guint)t->times.count : MOST_RUNS / ROUNDS;
    const int64_t end_ns = abr_now_ns() + BUDGET_NS / ROUNDS;
    g_auto(histogram) times = { 0 };
    t->work->sums.contended_ns -= cpu_contention_ns();
    while (times.count < most && (runs || !times.count || abr_now_ns() < end_ns)) {
        const int64_t start_ns = abr_now_ns();
        if (!workload_run(t->work, error))
            return false;
        const int64_t run_ns = abr_now_ns() - start_ns;
        histogram_add(&times, run_ns);
        histogram_add(&t->times, run_ns);
    }
    t->work->sums.contended_ns += cpu_contention_ns();
    if (times.count)
        histogram_add(&t->round_medians, (int64_t)histogram_median(&times));
    return true;
}

/* Times the steps in runs of their own, because timing each step slows the whole. */
static bool time_steps(const batch_timer *t, guint runs, GError **error)
{
    GArray *steps = t->result->steps;
    g_autoptr(GArray) times = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(histogram)), steps->len);
    g_array_set_clear_func(times, (GDestroyNotify)histogram_clear);
    for (guint run = 0; run < runs; run++) {
        g_autoptr(abr_result) profile = workload_profile(t->work, error);
        if (!profile)
            return false;
        for (guint i = 0; i < steps->len; i++)
            histogram_add(&g_array_index(times, histogram, i), abr_result_step(profile, i)->time_ns);
    }
    double sum_ns = 0;
    for (guint i = 0; i < steps->len; i++)
        sum_ns += g_array_index(steps, timed_step, i).median_ns = histogram_median(&g_array_index(times, histogram, i));
    for (guint i = 0; i < steps->len; i++)
        g_array_index(steps, timed_step, i).share = g_array_index(steps, timed_step, i).median_ns / MAX(sum_ns, 1);
    return true;
}

static double share_of_copies(const GArray *steps)
{
    double share = 0;
    for (guint i = 0; i < steps->len; i++)
        if (g_str_equal(g_array_index(steps, timed_step, i).kind, "copy"))
            share += g_array_index(steps, timed_step, i).share;
    return MIN(share, 1);
}

static void conclude(const batch_timer *t, const abr_cascade *cascade, double copying)
{
    measurement *m = t->result;
    m->cost_known = m->multiply_adds || g_str_equal(cascade->info->backend, "native");
    m->runs = (guint)t->times.count;
    m->median_ns = histogram_median(&t->times);
    m->min_ns = (double)t->times.min;
    m->p99_ns = histogram_quantile(&t->times, 0.99);
    m->noise = histogram_median_error(&t->round_medians);
    m->device = launches_share(&t->work->sums.launches, m->runs);

    verdict_input *e = &m->facts;
    *e = stages_as_verdict_input(&t->work->sums, cascade->engine, cascade->info, (double)t->times.sum);
    e->pre_ns += copying * e->infer_ns;
    e->infer_ns *= 1 - copying;
    e->batch *= (double)m->batch / m->requests;
    e->images = e->batch_limit = m->batch;
    e->tensors = true;
}

static int by_falling_batch(gconstpointer a, gconstpointer b)
{
    return ((const batch_timer *)b)->result->batch - ((const batch_timer *)a)->result->batch;
}

static void show(const options *opts, progress_part part, double fraction)
{
    options_progress(opts, part.from + fraction * (part.to - part.from), part.doing);
}

/* The first batch is the largest, and lends the others its input data. */
static bool run_timers(batch_timer *timers, guint count, const abr_cascade *cascade, const options *opts,
                       progress_part part, GError **error)
{
    for (guint i = 0; i < count; i++)
        if (!(timers[i].work = workload_create(cascade, timers[i].result->batch, timers[0].work, error)))
            return false;
    for (int round = -1; round < ROUNDS; round++) {
        for (guint i = 0; i < count; i++) {
            show(opts, part, (round + 1 + (double)i / count) / (ROUNDS + 1));
            if (round < 0 ? !describe(&timers[i], error) || !warm_up(timers[i].work, WARM_UP_NS / count, error)
                          : !time_round(&timers[i], round, opts->runs, error))
                return false;
        }
    }
    /* On the CPU, the verdict wants the share of the copies, which the smallest batch gives soonest. */
    for (guint i = opts->layers ? 0 : count - !cascade->gpu; i < count; i++)
        if (!time_steps(&timers[i], MIN((guint)timers[i].times.count, opts->layers ? MOST_PROFILES : FEWEST_PROFILES),
                        error))
            return false;
    for (guint i = 0; i < count; i++)
        conclude(&timers[i], cascade, cascade->gpu ? 0 : share_of_copies(timers[count - 1].result->steps));
    return true;
}

GArray *measure_batches(const abr_cascade *cascade, const options *opts, progress_part part, GError **error)
{
    const guint count = opts->batches ? opts->batches->len : 1;
    g_autoptr(GArray) results = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(measurement)), count);
    g_array_set_clear_func(results, clear_measurement);
    g_autoptr(GArray) timers = g_array_new(FALSE, FALSE, sizeof(batch_timer));
    g_array_set_clear_func(timers, clear_timer);
    for (guint i = 0; i < count; i++) {
        const batch_timer t = { .result = &g_array_index(results, measurement, i) };
        t.result->batch =
            opts->batches ? (int)g_array_index(opts->batches, double, i) : workload_smallest_batch(cascade);
        g_array_append_val(timers, t);
    }
    g_array_sort(timers, by_falling_batch);
    const bool measured = run_timers(&g_array_index(timers, batch_timer, 0), count, cascade, opts, part, error);
    options_progress(opts, 0, NULL);
    return measured ? g_steal_pointer(&results) : NULL;
}
