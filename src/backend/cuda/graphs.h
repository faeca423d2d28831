/* A sequence as CUDA graphs. All of this is called within the device's context. */
#ifndef ABR_BACKEND_CUDA_GRAPHS_H
#define ABR_BACKEND_CUDA_GRAPHS_H

#include "backend/cuda/plan.h"

/* With the device's lock held. `events` is NULL, or has one to be recorded after each step. NULL on failure. */
cu_executable abr_sequence_capture(const abr_cuda_sequence *sequence, const abr_cuda_device *device,
                                   cu_address workspace, int size, const cu_event *events, abr_error *err);

/* Measures how large the plan's launches should be, unless `fixed_launch` says, and makes its workspaces and graphs. */
bool abr_graphs_make(abr_cuda_plan *plan, int fixed_launch, abr_error *err);
void abr_graphs_free(abr_cuda_plan *plan);

#endif
