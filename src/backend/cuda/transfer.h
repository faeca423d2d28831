/* Getting one sample's inputs to the device, and its outputs back. Called within the device's context. */
#ifndef ABR_BACKEND_CUDA_TRANSFER_H
#define ABR_BACKEND_CUDA_TRANSFER_H

#include "backend/cuda/plan.h"

/* Makes `room` large enough, queues the uploads into it, and says in `params` where everything is. It adds to the
 * sample's `upload_bytes` and `unpinned`, and a failure is the sample's error. */
bool abr_sample_upload(const abr_cuda_plan *plan, abr_sample *sample, abr_cuda_block *room, abr_cuda_params *params,
                       cu_stream stream);

bool abr_sample_download(const abr_cuda_plan *plan, const abr_sample *sample, cu_address room, cu_stream stream,
                         abr_error *err);

#endif
