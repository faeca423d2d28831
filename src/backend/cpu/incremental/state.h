/* What a stream holds of each tensor, in which precision and where. */
#ifndef ABR_BACKEND_CPU_INCREMENTAL_STATE_H
#define ABR_BACKEND_CPU_INCREMENTAL_STATE_H

#include "backend/cpu/incremental/cached_tensor.h"

/* Completes a incremental plan that has all its stages. `tensors` is by value id. */
void abr_state_lay_out(abr_incremental_plan *made, abr_graph *graph, abr_cached_tensor *const *tensors,
                       abr_cache_mode cache_mode);

#endif
