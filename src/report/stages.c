#include "stages.h"

void stages_add(stage_sums *sums, const abr_result_info *info)
{
    sums->results++;
    sums->batch_sizes += info->batch_size;
    sums->queue_ns += info->queue_ns;
    sums->pre_ns += info->pre_ns;
    sums->infer_ns += info->infer_ns;
    sums->post_ns += info->post_ns;
    sums->core_ns += info->core_ns;
    launches_add(&sums->launches, info->device);
}

verdict_input stages_as_verdict_input(const stage_sums *sums, const abr_engine *engine, const abr_model_info *info,
                                      double elapsed_ns)
{
    const double results = (double)sums->results;
    const bool gpu = info->device_name;
    const int cores = gpu ? 1 : abr_engine_threads(engine);
    return (verdict_input){ .cores = cores,
                            .gpu = gpu,
                            .dense_only = info->incremental_problem,
                            .half = g_str_equal(info->precision, "fp16"),
                            .launch = launches_mean(&sums->launches),
                            .busy = (double)sums->core_ns / cores / elapsed_ns,
                            .contended = gpu ? 0 : MAX(sums->contended_ns, 0) / cores / elapsed_ns,
                            .queue_ns = (double)sums->queue_ns / results,
                            .pre_ns = (double)sums->pre_ns / results,
                            .infer_ns = (double)sums->infer_ns / results,
                            .post_ns = (double)sums->post_ns / results,
                            .batch = (double)sums->batch_sizes / results,
                            .frames = sums->results };
}
