/* What `bench` measures: every batch, at each size, in each precision, on each device. */
#ifndef REPORT_BENCH_BENCHMARK_H
#define REPORT_BENCH_BENCHMARK_H

#include "measure.h"
#include "report/curve.h"
#include "report/report.h"

/* The batches of one size, precision and device. */
typedef struct {
    char *backend, *device, *precision, *kernels, *hardware;
    char *device_name; /* NULL on the CPU. */
    char *size;        /* As "HxW", or NULL if there is none. */
    char *name;        /* Such as "cpu, fp32, 640x640". */
    int threads;
    int64_t load_ns;
    GArray *measurements;
    curve costs;
    verdict found; /* At the largest batch. */
} series;

typedef struct {
    GArray *series;
    GPtrArray *skipped; /* Of strings: why some size, precision or device did not run. */
    bool failed;        /* One was skipped for another reason than that this build or the model does not take it. */
    report *page;       /* NULL without --report. */
} benchmark;

/* Logs what is skipped. Succeeds if there is a series. Clear `result` afterwards, whether this succeeds or not. */
bool benchmark_run(benchmark *result, const options *opts, GError **error);
void benchmark_clear(benchmark *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(benchmark, benchmark_clear)

#endif
