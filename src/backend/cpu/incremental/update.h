/* Bringing tensors up to date with one frame. */
#ifndef ABR_BACKEND_CPU_INCREMENTAL_UPDATE_H
#define ABR_BACKEND_CPU_INCREMENTAL_UPDATE_H

#include "backend/cpu/incremental/cached_tensor.h"

typedef struct {
    const abr_incremental_plan *incremental;
    abr_pass *pass;
    bool full;                          /* Everything is computed, since the state holds no pixels... */
    bool bypass;                        /* ...and none are stored either. */
    int64_t refresh_first, refresh_end; /* What this frame refreshes. */
    bool dirty; /* Something so far may differ from the last run, and so may what nodes that run whole give. */
    bool up_to_date;
    uint64_t products, exact_products;
} abr_update;

/* One of the masks of the plan's frame, cleared. The caller fills ABR_CHANGED and ABR_TOUCHED before the first stage.
 */
abr_mask abr_update_frame_mask(const abr_update *u, abr_mask_name name);

void abr_update_stage(abr_update *u, const abr_stage *stage);

#endif
