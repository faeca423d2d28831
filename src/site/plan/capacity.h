/* What `plan` finds out: the tick for each number of cameras, how many fit, and how to run those that are wanted. */
#ifndef SITE_PLAN_CAPACITY_H
#define SITE_PLAN_CAPACITY_H

#include "profile.h"
#include "report/report.h"

#define FEWEST_INCREMENTAL_FRAMES 4

/* A trial of the advice, beside its prediction. It has fewer cameras than are wanted if all would take long. */
typedef struct {
    int cameras;
    abr_arrangement arrangement; /* The one that the scheduler chose for most frames. */
    double predicted_ns, measured_ns;
    device_times device; /* A GPU's, in a mean tick. */
} prediction_check;

/* The first thing that keeps some cameras from fitting. */
typedef enum { BOTTLENECK_NONE, BOTTLENECK_DEADLINE, BOTTLENECK_AGE, BOTTLENECK_DECODING, BOTTLENECK_STATE } bottleneck;

typedef struct {
    const options *opts;
    options measuring; /* A shallow copy, which the cascade borrows. */
    abr_cascade *cascade;
    report *page; /* NULL without --report. */
    preload preloaded;
    double fps;
    double deadline_ns; /* No longer than a frame's period. */

    abr_incremental incremental;
    double state_limit_bytes;
    int modes; /* Without the incremental one if a source has too few frames. */
    profile profiles[MODE_COUNT];
    int fit[MODE_COUNT]; /* Up to MOST_PLANNED_CAMERAS. */
    int rows;
    prediction *ticks[MODE_COUNT]; /* For 1 to `rows` cameras. */

    int wanted;          /* Cameras: --cameras, or one for each source. */
    inference_mode mode; /* The one to use for them. */
    prediction_check check;
    verdict found;
} capacity;

/* Borrows `opts`, and completes them. Clear `c` afterwards, whether this succeeds or not, unless `preloaded.stuck`. */
bool capacity_find(capacity *c, options *opts, GError **error);
void capacity_clear(capacity *c);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(capacity, capacity_clear)

/* An arrangement that is worth comparing. */
typedef struct {
    abr_arrangement arrangement;
    const char *name;
} named_arrangement;

/* The arrangements that differ on this device. The list ends at a NULL name. */
const named_arrangement *capacity_arrangements(const capacity *c);

/* `cameras` is from 1 to `rows`. */
bottleneck capacity_bottleneck(const capacity *c, inference_mode mode, int cameras);

/* Of the sources of that many cameras, the one whose frames arrive oldest. */
int capacity_oldest_source(const capacity *c, int cameras);

/* The incremental state of that many cameras. */
double capacity_state_bytes(const capacity *c, inference_mode mode, int cameras);

/* For the cameras that are wanted, in the mode to use: their tick, whether they fit, and their highest frame rate. */
const prediction *capacity_tick(const capacity *c);
bool capacity_suffices(const capacity *c);
double capacity_highest_fps(const capacity *c);

#endif
