#include "measure.h"

#include "console.h"
#include "explain/contention.h"
#include "explain/samples.h"
#include "explain/workload.h"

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
    GArray *times, *round_medians;
} trial;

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

static void clear_trial(gpointer data)
{
    trial *t = data;
    workload_destroy(t->work);
    g_array_unref(t->times);
    g_array_unref(t->round_medians);
}

/* Only the steps know the cost at this size. They are copied, since their result holds the outputs too. */
static bool describe(const trial *t, GError **error)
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
static bool time_round(const trial *t, int round, guint runs, GError **error)
{
    const guint most = runs ? runs * (round + 1) / ROUNDS - t->times->len : MOST_RUNS / ROUNDS;
    const int64_t end_ns = abr_now_ns() + BUDGET_NS / ROUNDS;
    g_autoptr(GArray) times = samples_create();
    t->work->sums.contended_ns -= contention_ns();
    while (times->len < most && (runs || !times->len || abr_now_ns() < end_ns)) {
        const int64_t start_ns = abr_now_ns();
        if (!workload_run(t->work, error))
            return false;
        samples_add(times, (double)(abr_now_ns() - start_ns));
    }
    t->work->sums.contended_ns += contention_ns();
    g_array_append_vals(t->times, times->data, times->len);
    if (times->len)
        samples_add(t->round_medians, samples_median(times));
    return true;
}

/* In runs of their own, because timing each step slows the whole. */
static bool time_steps(const trial *t, guint runs, GError **error)
{
    GArray *steps = t->result->steps;
    g_autoptr(GPtrArray) times = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    while (times->len < steps->len)
        g_ptr_array_add(times, samples_create());
    for (guint run = 0; run < runs; run++) {
        g_autoptr(abr_result) profile = workload_profile(t->work, error);
        if (!profile)
            return false;
        for (guint i = 0; i < steps->len; i++)
            samples_add(times->pdata[i], (double)abr_result_step(profile, i)->time_ns);
    }
    double sum_ns = 0;
    for (guint i = 0; i < steps->len; i++)
        sum_ns += g_array_index(steps, timed_step, i).median_ns = samples_median(times->pdata[i]);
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

static void conclude(const trial *t, const abr_cascade *cascade, double copying)
{
    measurement *m = t->result;
    m->cost_known = m->multiply_adds || g_str_equal(cascade->info->backend, "native");
    m->runs = t->times->len;
    m->median_ns = samples_median(t->times);
    m->min_ns = samples_quantile(t->times, 0);
    m->p99_ns = samples_quantile(t->times, 0.99);
    m->noise = samples_noise(t->round_medians);
    m->device = launches_share(&t->work->sums.launches, m->runs);

    evidence *e = &m->facts;
    *e = stages_as_evidence(&t->work->sums, cascade->engine, cascade->info, samples_mean(t->times) * m->runs);
    e->pre_ns += copying * e->infer_ns;
    e->infer_ns *= 1 - copying;
    e->batch *= (double)m->batch / m->requests;
    e->images = e->batch_limit = m->batch;
    e->tensors = true;
}

static int by_falling_batch(gconstpointer a, gconstpointer b)
{
    return ((const trial *)b)->result->batch - ((const trial *)a)->result->batch;
}

static void show(progress_part part, double fraction)
{
    console_progress(part.from + fraction * (part.to - part.from), part.doing);
}

/* The first is the largest, and lends the others its data. */
static bool run_trials(trial *trials, guint count, const abr_cascade *cascade, const options *opts, progress_part part,
                       GError **error)
{
    for (guint i = 0; i < count; i++)
        if (!(trials[i].work = workload_create(cascade, trials[i].result->batch, trials[0].work, error)))
            return false;
    for (int round = -1; round < ROUNDS; round++) {
        for (guint i = 0; i < count; i++) {
            show(part, (round + 1 + (double)i / count) / (ROUNDS + 1));
            if (round < 0 ? !describe(&trials[i], error) || !warm_up(trials[i].work, WARM_UP_NS / count, error)
                          : !time_round(&trials[i], round, opts->runs, error))
                return false;
        }
    }
    /* On the CPU, the verdict wants the share of the copies, which the smallest batch gives soonest. */
    for (guint i = opts->layers ? 0 : count - !cascade->gpu; i < count; i++)
        if (!time_steps(&trials[i], MIN(trials[i].times->len, opts->layers ? MOST_PROFILES : FEWEST_PROFILES), error))
            return false;
    for (guint i = 0; i < count; i++)
        conclude(&trials[i], cascade, cascade->gpu ? 0 : share_of_copies(trials[count - 1].result->steps));
    return true;
}

GArray *measure_batches(const abr_cascade *cascade, const options *opts, progress_part part, GError **error)
{
    const guint count = opts->batches ? opts->batches->len : 1;
    g_autoptr(GArray) results = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(measurement)), count);
    g_array_set_clear_func(results, clear_measurement);
    g_autoptr(GArray) trials = g_array_new(FALSE, FALSE, sizeof(trial));
    g_array_set_clear_func(trials, clear_trial);
    for (guint i = 0; i < count; i++) {
        const trial t = { &g_array_index(results, measurement, i), NULL, samples_create(), samples_create() };
        t.result->batch =
            opts->batches ? (int)g_array_index(opts->batches, double, i) : workload_smallest_batch(cascade);
        g_array_append_val(trials, t);
    }
    g_array_sort(trials, by_falling_batch);
    const bool measured = run_trials(&g_array_index(trials, trial, 0), count, cascade, opts, part, error);
    console_progress(0, NULL);
    return measured ? g_steal_pointer(&results) : NULL;
}
