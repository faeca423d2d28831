/* A benchmark, for a program and for a reader. It has at least one series. */
#ifndef REPORT_BENCH_OUTPUT_H
#define REPORT_BENCH_OUTPUT_H

#include "benchmark.h"

/* The caller owns both results. */
json_t *benchmark_as_json(const benchmark *all, const options *opts);
GString *benchmark_as_text(const benchmark *all, const options *opts);

/* Does nothing without --report. */
bool benchmark_write_report(const benchmark *all, const options *opts, GError **error);

#endif
