/* One sample's way through an incremental plan. */
#ifndef ABR_BACKEND_CPU_INCREMENTAL_RUN_H
#define ABR_BACKEND_CPU_INCREMENTAL_RUN_H

#include "backend/cpu/plan.h"

/* `picture` is NULL for a plan that takes tensors. */
size_t abr_state_bytes(const abr_incremental_plan *incremental, const abr_picture *picture);

void abr_run_incrementally(const abr_incremental_plan *incremental, abr_pass *pass);

#endif
