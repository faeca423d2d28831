/* One batch of seeded random tensors, ready to run again and again. One thread at a time. */
#ifndef REPORT_BENCH_WORKLOAD_H
#define REPORT_BENCH_WORKLOAD_H

#include "pipeline/cascade.h"
#include "report/stages.h"

typedef struct {
    abr_model *model;
    GPtrArray *inputs, *pins;
    abr_request request;
    int requests;       /* How many make up the batch: more than one if the model's own batch is fixed. */
    bool resized;       /* The size is not the model's own. */
    abr_stream *stream; /* If there are several requests. */
    abr_error failure;  /* Its code is ABR_OK until one fails. */
    stage_sums sums;    /* Of workload_run(). */
} workload;

/* The smallest batch that the model takes. */
int workload_smallest_batch(const abr_cascade *cascade);

/* The caller owns the result. If `larger` is not NULL, its data is borrowed. */
workload *workload_create(const abr_cascade *cascade, int batch, const workload *larger, GError **error);
void workload_destroy(workload *work); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(workload, workload_destroy)

bool workload_run(workload *work, GError **error);

/* The caller owns the result: one request, with its steps timed. */
abr_result *workload_profile(const workload *work, GError **error);

#endif
