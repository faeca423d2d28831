/* Times that a site measures for its monitor. */
#ifndef REPORT_MONITOR_TIMES_H
#define REPORT_MONITOR_TIMES_H

#include "pipeline/cascade.h"

/* One frame's way through a site, on the clock of abr_now_ns(). */
typedef struct {
    int camera;
    int64_t frame;
    int64_t asked_ns, decoded_ns;    /* When its source was asked for it, and gave it. Both 0 if it was preloaded. */
    int64_t submitted_ns;            /* When it was handed to its stream. */
    int64_t answered_ns, written_ns; /* When its callback began, and had written everything. */
} monitored_frame;

/* What the dense runs of --verify took. Those after the last frame do not count. */
typedef struct {
    int64_t paused_ns; /* The time for which the files stood still. */
    int64_t core_ns;   /* The time of the cores, whether files or live cameras were verified. */
} verifying_cost;

#endif
