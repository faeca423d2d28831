/* A tensor's pixels on their way between the workspace and the stream's state. */
#ifndef ABR_BACKEND_CPU_INCREMENTAL_CACHE_H
#define ABR_BACKEND_CPU_INCREMENTAL_CACHE_H

#include "backend/cpu/incremental/cached_tensor.h"

/* Brings those pixels into the workspace. */
void abr_cache_load(const abr_cached_tensor *tensor, const abr_pass *pass, abr_mask pixels);

typedef struct {
    abr_mask tested, stored; /* Either's bits may be NULL, for none. */
    float limit;             /* Of a pixel's sum of squared differences. */
    abr_mask changed;        /* Gains those that are tested and over the limit. They are stored too. */
} abr_update_masks;

/* Runs `step`, if there is one, on the pass's region, and settles each tile's pixels while they are in the cache. */
void abr_cache_update(const abr_cached_tensor *tensor, const abr_pass *pass, const abr_step *step,
                      const abr_update_masks *masks);

/* From a sample of what is cached; 0 unless that is finite. */
float abr_cache_mean_square(const abr_cached_tensor *tensor, const abr_pass *pass);

#endif
