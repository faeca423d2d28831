/* A tally in Prometheus's text exposition format, version 0.0.4. */
#ifndef REPORT_MONITOR_METRICS_H
#define REPORT_MONITOR_METRICS_H

#include "tally.h"

void metrics_describe(const tally *t, GString *page);

#endif
