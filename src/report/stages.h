/* Where the time of some results went. Start from zeroed memory. */
#ifndef REPORT_STAGES_H
#define REPORT_STAGES_H

#include "verdict.h"

enum { ARRANGEMENT_COUNT = ABR_ARRANGE_BATCH + 1 };

/* All are sums. */
typedef struct {
    int64_t results, batch_sizes;
    int64_t queue_ns, pre_ns, infer_ns, post_ns, core_ns;
    double contended_ns; /* The caller adds it, from cpu_contention_ns(). */
    launches launches;
} stage_sums;

void stages_add(stage_sums *sums, const abr_result_info *info);

/* The means of the results, of which there must be one. They had `elapsed_ns` of the model's cores or device. */
verdict_input stages_as_verdict_input(const stage_sums *sums, const abr_engine *engine, const abr_model_info *info,
                                      double elapsed_ns);

#endif
