/* Where the time of some results went. Start from zeroed memory. */
#ifndef REPORT_STAGES_H
#define REPORT_STAGES_H

#include "verdict.h"

/* All are sums. */
typedef struct {
    int64_t results, batch_sizes;
    int64_t queue_ns, pre_ns, infer_ns, post_ns, core_ns;
    double contended_ns; /* See the command's contention.h. It is the caller's to add. */
    launches launches;
} stage_sums;

void stages_add(stage_sums *sums, const abr_result_info *info);

/* Of results, at least one, that had `elapsed_ns` of the model's cores or device. */
evidence stages_as_evidence(const stage_sums *sums, const abr_engine *engine, const abr_model_info *info,
                            double elapsed_ns);

#endif
