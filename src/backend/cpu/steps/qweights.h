/* The weights of an integer convolution, packed. Each is a signed byte, less its channel's zero. */
#ifndef ABR_BACKEND_CPU_STEPS_QWEIGHTS_H
#define ABR_BACKEND_CPU_STEPS_QWEIGHTS_H

#include "backend/cpu/planner.h"

/* Lists by channel have each group's channels rounded up to whole vectors: `padded`. */
typedef struct {
    int64_t groups, channels, padded; /* Of one group. */
    int64_t terms;                    /* In each sum: tap by tap, and in each the group's inputs. */
    const void *packed;               /* Group by group as abr_qgemm wants them, or as abr_qwindow does. */
    abr_spills spills;
    const int32_t *totals; /* By channel: the sum of its weights. */
    const int32_t *zeros;  /* By channel; NULL if they are all 0, or have been subtracted. */
} abr_qweights;

/* For the current node. Depthwise weights count as one group. */
abr_qweights abr_plan_qweights(abr_planner *p);

#endif
