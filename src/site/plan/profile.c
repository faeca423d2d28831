#include "profile.h"

#include "report/histogram.h"

#define BUDGET_NS 10e9 /* For each mode. */
#define FEWEST_ROUNDS 3
#define GPU_BUDGET_NS 1000000000 /* For each number of cameras, and each arrangement. */
#define MOST_GPU_CAMERAS 128     /* Each holds its incremental state. */

/* The trials of one mode. Each has its own incremental state, so that all do the same work on a frame. */
typedef struct {
    profile *result;
    trial *together, *loaded, *alone, *batched;
    double spent_ns;
} cpu_trials;

static bool set_up(cpu_trials *t, GError **error)
{
    profile *s = t->result;
    const int cores = abr_engine_threads(s->setup.cascade->engine), sources = s->setup.preloaded->count;
    s->costs = (frame_costs){ cores, sources, g_array_new(FALSE, FALSE, sizeof(frame_cost)),
                              g_array_new(FALSE, FALSE, sizeof(int64_t)) };
    s->savings = g_new0(source_savings, sources);
    const int filling_every_core = (sources + cores - 1) / cores * cores;
    return (t->together = trial_create(&s->setup, ABR_ARRANGE_TOGETHER, sources, error)) &&
           (t->loaded = trial_create(&s->setup, ABR_ARRANGE_PER_CORE, filling_every_core, error)) &&
           (t->alone = trial_create(&s->setup, ABR_ARRANGE_PER_CORE, 1, error)) &&
           (t->batched = trial_create(&s->setup, ABR_ARRANGE_BATCH, 2, error));
}

static void clear_trials(gpointer data)
{
    cpu_trials *t = data;
    trial_destroy(t->together);
    trial_destroy(t->loaded);
    trial_destroy(t->alone);
    trial_destroy(t->batched);
}

/* The mean time that a source's frame ran for, in the latest tick. */
static double own_ns(const trial *r, int source_index)
{
    double sum_ns = 0, count = 0;
    for (int i = source_index; i < r->count; i += r->setup.preloaded->count, count++)
        sum_ns += (double)(r->cameras[i].latest.total_ns - r->cameras[i].latest.queue_ns);
    return MAX(sum_ns / count, 1);
}

static void note_savings(profile *s, const trial *r, int64_t ticks)
{
    /* The library tries incremental inference first, so its latest choice is the quicker one. */
    s->dense_was_quicker = r->cameras[0].latest.dense_was_quicker;
    for (int i = 0; i < MIN(r->count, s->setup.preloaded->count); i++) {
        const abr_result_info *info = &r->cameras[i].latest;
        s->savings[i].work += (info->work - s->savings[i].work) / ticks;
        s->savings[i].state_bytes = MAX(s->savings[i].state_bytes, info->state_bytes);
    }
}

/* A frame alone on a core, and a batch, are timed on the first sources. The others are taken to gain as much. */
static void record_round(const cpu_trials *t)
{
    profile *s = t->result;
    const int64_t start_ns = t->alone->cameras[0].latest.queue_ns;
    const trial_camera *pair = t->batched->cameras;
    const double batch_ns = t->batched->tick_ns - (double)MIN(pair[0].latest.queue_ns - pair[0].latest.batch_wait_ns,
                                                              pair[1].latest.queue_ns - pair[1].latest.batch_wait_ns);
    const double alone_ratio = own_ns(t->alone, 0) / own_ns(t->loaded, 0);
    const double batching = batch_ns / (own_ns(t->together, 0) + own_ns(t->together, 1 % s->costs.sources));
    g_array_append_val(s->costs.starts_ns, start_ns);
    for (int i = 0; i < s->costs.sources; i++) {
        const double together_ns = own_ns(t->together, i), loaded_ns = own_ns(t->loaded, i);
        const frame_cost cost = { together_ns, loaded_ns, alone_ratio * loaded_ns, batching * together_ns };
        g_array_append_val(s->costs.frames, cost);
    }
    note_savings(s, t->together, s->costs.starts_ns->len);
    s->refused |= trial_was_refused(t->together) || trial_was_refused(t->loaded);
}

static bool run_round(cpu_trials *t, GError **error)
{
    const int64_t start_ns = abr_now_ns();
    if (!trial_tick(t->together, error) || !trial_tick(t->loaded, error) || !trial_tick(t->alone, error) ||
        !trial_tick(t->batched, error))
        return false;
    t->spent_ns += (double)(abr_now_ns() - start_ns);
    record_round(t);
    return true;
}

/* From 0, and 1 or more once the profile is complete. */
static double progress(const cpu_trials *t)
{
    const double rounds = t->result->costs.starts_ns->len;
    return MAX(rounds / t->result->most_rounds, MIN(t->spent_ns / BUDGET_NS, rounds / FEWEST_ROUNDS));
}

/* The modes take turns, so that a slow spell of the machine falls on both. */
static bool run_rounds(cpu_trials *all, int count, GError **error)
{
    for (;;) {
        cpu_trials *behind = all;
        for (cpu_trials *t = all; t != all + count; t++)
            behind = progress(t) < progress(behind) ? t : behind;
        if (progress(behind) >= 1)
            return true;
        options_progress(all->result->setup.cascade->opts, progress(behind), "measuring");
        if (!run_round(behind, error))
            return false;
    }
}

bool profile_cpu(profile *profiles, int count, GError **error)
{
    g_autoptr(GArray) array = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(cpu_trials)), count);
    g_array_set_clear_func(array, clear_trials);
    cpu_trials *all = &g_array_index(array, cpu_trials, 0);
    options_progress(profiles->setup.cascade->opts, 0, "warming up");
    for (int i = 0; i < count; i++) {
        all[i].result = &profiles[i];
        if (!set_up(&all[i], error))
            return false;
    }
    return run_rounds(all, count, error);
}

static bool time_ticks(profile *s, abr_arrangement arrangement, int cameras, bool for_savings, histogram *ticks,
                       GError **error)
{
    g_autoptr(trial) r = trial_create(&s->setup, arrangement, cameras, error);
    if (!r)
        return false;
    const int64_t end_ns = abr_now_ns() + GPU_BUDGET_NS;
    while (ticks->count < s->most_rounds && (ticks->count < FEWEST_ROUNDS || abr_now_ns() < end_ns)) {
        if (!trial_tick(r, error))
            return false;
        histogram_add(ticks, r->tick_ns);
        if (for_savings)
            note_savings(s, r, ticks->count);
    }
    s->refused |= trial_was_refused(r);
    return true;
}

static bool measure_tick(profile *s, int cameras, bool for_savings, GError **error)
{
    g_autofree char *doing = g_strdup_printf("measuring %d at once", cameras);
    options_progress(s->setup.cascade->opts, -1, doing);
    g_auto(histogram) batched = { 0 }, singly = { 0 };
    if (!time_ticks(s, ABR_ARRANGE_AUTO, cameras, for_savings, &batched, error) ||
        (cameras > 1 && !time_ticks(s, ABR_ARRANGE_TOGETHER, cameras, false, &singly, error)))
        return false;
    measured_tick next = { cameras, { .p90_ns = histogram_quantile(&batched, 0.9) } };
    next.tick.median_ns[ABR_ARRANGE_AUTO] = next.tick.median_ns[ABR_ARRANGE_BATCH] = histogram_median(&batched);
    next.tick.median_ns[ABR_ARRANGE_PER_CORE] = next.tick.median_ns[ABR_ARRANGE_TOGETHER] =
        histogram_median(cameras > 1 ? &singly : &batched);
    g_array_append_val(s->measured, next);
    return true;
}

static int stop_at(int next, int cameras, int stop)
{
    return cameras < stop ? MIN(next, stop) : next;
}

bool profile_gpu(profile *s, int wanted, double deadline_ns, GError **error)
{
    const int sources = s->setup.preloaded->count;
    s->savings = g_new0(source_savings, sources);
    s->measured = g_array_new(FALSE, FALSE, sizeof(measured_tick));
    for (int cameras = 1;; cameras = stop_at(stop_at(2 * cameras, cameras, wanted), cameras, sources)) {
        if (!measure_tick(s, cameras, cameras <= MAX(wanted, sources), error))
            return false;
        const prediction *tick = &g_array_index(s->measured, measured_tick, s->measured->len - 1).tick;
        if (cameras >= MAX(sources, 2) &&
            (tick->median_ns[ABR_ARRANGE_AUTO] > deadline_ns || cameras >= MOST_GPU_CAMERAS || s->refused))
            return true;
    }
}

prediction profile_predict(const profile *s, int cameras)
{
    return s->measured ? prediction_interpolate(s->measured, cameras) : prediction_simulate(&s->costs, cameras);
}

void profile_clear(profile *s)
{
    g_clear_pointer(&s->measured, g_array_unref);
    g_clear_pointer(&s->costs.frames, g_array_unref);
    g_clear_pointer(&s->costs.starts_ns, g_array_unref);
    g_free(s->savings);
}
