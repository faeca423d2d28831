/* Latencies and drops against time, in fixed memory: as a run goes on, neighbouring periods merge.
 * Start from zeroed memory. */
#ifndef REPORT_MONITOR_HISTORY_H
#define REPORT_MONITOR_HISTORY_H

#include <stdint.h>

#define HISTORY_PERIODS 256

typedef struct {
    int64_t count, sum_ns, max_ns, drops;
} history_period;

typedef struct {
    int doublings;
    history_period periods[HISTORY_PERIODS];
} history;

/* `at_ns` counts from the start of the run. */
void history_add_latency(history *h, int64_t at_ns, int64_t latency_ns);
void history_add_drop(history *h, int64_t at_ns);

int64_t history_period_ns(const history *h);

#endif
