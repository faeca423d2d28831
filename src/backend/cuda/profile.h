/* A graph that times each step, made for one launch. Called with the device's lock held, within its context. */
#ifndef ABR_BACKEND_CUDA_PROFILE_H
#define ABR_BACKEND_CUDA_PROFILE_H

#include "backend/cuda/plan.h"

/* All zero is none. */
typedef struct {
    cu_executable graph;
    cu_event *events;
    int count;
} abr_profile;

/* Free it even if this fails. */
bool abr_profile_make(abr_profile *profile, const abr_cuda_plan *plan, const abr_cuda_sequence *sequence, int size,
                      abr_error *err);
/* Gives each sample that asks its share of each step. `start` was recorded before the graph. */
bool abr_profile_read(const abr_profile *profile, cu_event start, abr_sample *const *samples, int size, abr_error *err);
void abr_profile_free(abr_profile *profile);

bool abr_events_apart(cu_event first, cu_event second, int64_t *ns, abr_error *err);

#endif
