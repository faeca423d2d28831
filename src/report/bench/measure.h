/* Times a model at several batch sizes, tensor in to tensor out. */
#ifndef REPORT_BENCH_MEASURE_H
#define REPORT_BENCH_MEASURE_H

#include "pipeline/cascade.h"
#include "report/verdict.h"

typedef struct {
    char *name, *kind, *shape;
    uint64_t multiply_adds;
    double median_ns, share;
} timed_step;

typedef struct {
    int batch;
    int requests; /* How many make up the batch: more than one if the model's own batch is fixed. */
    char *shape;  /* Of the first input of a request. */
    guint runs;
    double median_ns, min_ns, p99_ns;
    double noise;           /* How far the median may be out, as a share of it. */
    uint64_t multiply_adds; /* Of the whole batch. */
    bool cost_known;
    GArray *steps;       /* Of timed_step, for one request. They are timed only with --layers. */
    device_times device; /* A GPU's, in a mean run. */
    verdict_input facts; /* Without the fixed and per-image costs. */
} measurement;

/* The stretch of the progress bar to go through, and what to show beside it. */
typedef struct {
    double from, to;
    const char *doing;
} progress_part;

/* The caller owns the result, an array of measurement: one for each of --batch, or for the smallest batch. */
GArray *measure_batches(const abr_cascade *cascade, const options *opts, progress_part part, GError **error);

double measure_gflops(uint64_t multiply_adds, double ns);

#endif
