/* What a slot tells the device of a stream's state, and what it brings back. */
#ifndef ABR_BACKEND_CUDA_PARAMS_H
#define ABR_BACKEND_CUDA_PARAMS_H

#include "backend/cuda/plan.h"

/* For a plan that holds something. The state is of no use from now until the slot is read, or, if `sequence` is the
 * dense one, for good. A failure is the sample's error. */
bool abr_params_attach_state(const abr_cuda_plan *plan, const abr_cuda_sequence *sequence, abr_sample *sample,
                             abr_cuda_params *params);

/* Once its launch has ended. */
void abr_params_read(const abr_cuda_sequence *sequence, abr_sample *sample, const abr_cuda_params *params);

#endif
