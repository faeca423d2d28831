#include "history.h"

#include <glib.h>
#include <string.h>

#define FIRST_PERIOD_NS INT64_C(1000000)

int64_t history_period_ns(const history *h)
{
    return FIRST_PERIOD_NS << h->doublings;
}

static void double_periods(history *h)
{
    const size_t half = HISTORY_PERIODS / 2;
    for (size_t i = 0; i < half; i++) {
        const history_period a = h->periods[2 * i], b = h->periods[2 * i + 1];
        h->periods[i] =
            (history_period){ a.count + b.count, a.sum_ns + b.sum_ns, MAX(a.max_ns, b.max_ns), a.drops + b.drops };
    }
    memset(h->periods + half, 0, half * sizeof *h->periods);
    h->doublings++;
}

static history_period *period_at(history *h, int64_t at_ns)
{
    while (at_ns / history_period_ns(h) >= HISTORY_PERIODS)
        double_periods(h);
    return &h->periods[MAX(at_ns, 0) / history_period_ns(h)];
}

void history_add_latency(history *h, int64_t at_ns, int64_t latency_ns)
{
    history_period *period = period_at(h, at_ns);
    period->count++;
    period->sum_ns += latency_ns;
    period->max_ns = MAX(period->max_ns, latency_ns);
}

void history_add_drop(history *h, int64_t at_ns)
{
    period_at(h, at_ns)->drops++;
}
