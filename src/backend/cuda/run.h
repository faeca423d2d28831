/* A job's way through the device. */
#ifndef ABR_BACKEND_CUDA_RUN_H
#define ABR_BACKEND_CUDA_RUN_H

#include "backend/cuda/plan.h"

/* Returns when every sample has ended, and the device has no more use for its memory. */
void abr_cuda_run(abr_plan *base, abr_sample *samples, abr_worker *worker);

#endif
