#include "survey.h"

#include "../console.h"
#include "samples.h"

#define BUDGET_NS 10e9 /* For each mode. */
#define FEWEST_ROUNDS 3

/* The rehearsals of one mode. Each has its own incremental state, so that all do the same work on a frame. */
typedef struct {
    survey *result;
    rehearsal *together, *crowded, *solitary, *batched;
    double spent_ns;
} trials;

static bool set_up(trials *t, GError **error)
{
    survey *s = t->result;
    const int cores = abr_engine_threads(s->setup.cascade->engine), sources = s->setup.footage->count;
    s->costs = (frame_costs){ cores, sources, g_array_new(FALSE, FALSE, sizeof(frame_cost)), samples_create() };
    s->savings = g_new0(source_savings, sources);
    const int filling_every_core = (sources + cores - 1) / cores * cores;
    return (t->together = rehearsal_create(&s->setup, ABR_ARRANGE_TOGETHER, sources, error)) &&
           (t->crowded = rehearsal_create(&s->setup, ABR_ARRANGE_PER_CORE, filling_every_core, error)) &&
           (t->solitary = rehearsal_create(&s->setup, ABR_ARRANGE_PER_CORE, 1, error)) &&
           (t->batched = rehearsal_create(&s->setup, ABR_ARRANGE_BATCH, 2, error));
}

static void clear_trials(gpointer data)
{
    trials *t = data;
    rehearsal_destroy(t->together);
    rehearsal_destroy(t->crowded);
    rehearsal_destroy(t->solitary);
    rehearsal_destroy(t->batched);
}

/* The mean time that a source's frame ran for, in the latest tick. */
static double own_ns(const rehearsal *r, int source_index)
{
    double sum_ns = 0, count = 0;
    for (int i = source_index; i < r->count; i += r->setup.footage->count, count++)
        sum_ns += (double)(r->cameras[i].latest.total_ns - r->cameras[i].latest.queue_ns);
    return MAX(sum_ns / count, 1);
}

/* A frame alone on a core, and a batch, are timed on the first sources. The others are taken to gain as much. */
static void record_round(const trials *t)
{
    survey *s = t->result;
    const double start_ns = (double)t->solitary->cameras[0].latest.queue_ns;
    const stand_in *pair = t->batched->cameras;
    const double batch_ns = t->batched->tick_ns - (double)MIN(pair[0].latest.queue_ns - pair[0].latest.batch_wait_ns,
                                                              pair[1].latest.queue_ns - pair[1].latest.batch_wait_ns);
    const double solitude = own_ns(t->solitary, 0) / own_ns(t->crowded, 0);
    const double batching = batch_ns / (own_ns(t->together, 0) + own_ns(t->together, 1 % s->costs.sources));
    samples_add(s->costs.starts_ns, start_ns);
    for (int i = 0; i < s->costs.sources; i++) {
        const double together_ns = own_ns(t->together, i), crowded_ns = own_ns(t->crowded, i);
        const frame_cost cost = { together_ns, crowded_ns, solitude * crowded_ns, batching * together_ns };
        g_array_append_val(s->costs.frames, cost);
        const abr_result_info *info = &t->together->cameras[i].latest;
        s->savings[i].work += (info->work - s->savings[i].work) / s->costs.starts_ns->len;
        s->savings[i].state_bytes = MAX(s->savings[i].state_bytes, info->state_bytes);
    }
    s->refused |= rehearsal_was_refused(t->together) || rehearsal_was_refused(t->crowded);
}

static bool run_round(trials *t, GError **error)
{
    const int64_t start_ns = abr_now_ns();
    if (!rehearsal_tick(t->together, error) || !rehearsal_tick(t->crowded, error) ||
        !rehearsal_tick(t->solitary, error) || !rehearsal_tick(t->batched, error))
        return false;
    t->spent_ns += (double)(abr_now_ns() - start_ns);
    record_round(t);
    return true;
}

/* It has ended at 1. */
static double progress(const trials *t)
{
    const double rounds = t->result->costs.starts_ns->len;
    return MAX(rounds / t->result->most_rounds, MIN(t->spent_ns / BUDGET_NS, rounds / FEWEST_ROUNDS));
}

/* The modes keep abreast of each other, so that a slow spell of the machine falls on both. */
static bool run_rounds(trials *all, int count, GError **error)
{
    for (;;) {
        trials *behind = all;
        for (trials *t = all; t != all + count; t++)
            behind = progress(t) < progress(behind) ? t : behind;
        if (progress(behind) >= 1)
            return true;
        console_progress(progress(behind), "measuring");
        if (!run_round(behind, error))
            return false;
    }
}

bool surveys_take(survey *surveys, int count, GError **error)
{
    g_autoptr(GArray) array = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(trials)), count);
    g_array_set_clear_func(array, clear_trials);
    trials *all = &g_array_index(array, trials, 0);
    console_progress(0, "warming up");
    for (int i = 0; i < count; i++) {
        all[i].result = &surveys[i];
        if (!set_up(&all[i], error))
            return false;
    }
    return run_rounds(all, count, error);
}

forecast survey_forecast(const survey *s, int cameras)
{
    return s->rungs ? forecast_from_rungs(s->rungs, cameras) : forecast_tick(&s->costs, cameras);
}

void survey_clear(survey *s)
{
    g_clear_pointer(&s->rungs, g_array_unref);
    g_clear_pointer(&s->costs.frames, g_array_unref);
    g_clear_pointer(&s->costs.starts_ns, g_array_unref);
    g_free(s->savings);
}
