/* A run's counters as Prometheus metrics. */
#ifndef REPORT_MONITOR_METRICS_H
#define REPORT_MONITOR_METRICS_H

#include "stats.h"

void metrics_describe(const run_stats *t, GString *page);

#endif
