/* What `plan` finds out: the tick for each number of cameras, how many fit, and how to run those that are wanted. */
#ifndef CLI_EXPLAIN_CAPACITY_H
#define CLI_EXPLAIN_CAPACITY_H

#include "report/verdict.h"
#include "survey.h"

#define FEWEST_INCREMENTAL_FRAMES 4

/* The advice, run for real. It has fewer cameras if all would take long. */
typedef struct {
    int cameras;
    abr_arrangement arrangement; /* The one that the scheduler chose for most frames. */
    double predicted_ns, measured_ns;
    device_times device; /* A GPU's, in a mean tick. */
} spot_check;

/* The first thing that keeps some cameras from fitting. */
typedef enum { OBSTACLE_NONE, OBSTACLE_DEADLINE, OBSTACLE_AGE, OBSTACLE_DECODING, OBSTACLE_STATE } obstacle;

typedef struct {
    const options *opts;
    const abr_cascade *cascade;
    footage footage;
    double fps;
    double deadline_ns; /* No longer than a frame's period. */

    abr_incremental incremental;
    double state_limit_bytes;
    int modes; /* Without the incremental one if a source has too few frames. */
    survey surveys[MODE_COUNT];
    int fit[MODE_COUNT]; /* Up to MOST_PLANNED_CAMERAS. */
    int rows;
    forecast *ticks[MODE_COUNT]; /* For 1 to `rows` cameras. */

    int wanted;          /* Cameras: --cameras, or one for each source. */
    inference_mode mode; /* The one to use for them. */
    spot_check check;
    verdict found;
} capacity;

/* Borrows both. Clear `c` afterwards, whether this succeeds or not. */
bool capacity_find(capacity *c, const options *opts, const abr_cascade *cascade, GError **error);
void capacity_clear(capacity *c);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(capacity, capacity_clear)

/* An arrangement that is worth comparing. */
typedef struct {
    abr_arrangement arrangement;
    const char *name;
} contender;

/* Those that differ on the device, and then one without a name. */
const contender *capacity_contenders(const capacity *c);

/* For 1 to `rows` cameras. */
obstacle capacity_obstacle(const capacity *c, inference_mode mode, int cameras);

/* Of the sources of that many cameras, the one whose frames arrive oldest. */
int capacity_oldest_source(const capacity *c, int cameras);

/* What that many cameras hold. */
double capacity_state_bytes(const capacity *c, inference_mode mode, int cameras);

/* For the cameras that are wanted, in the mode to use: their tick, whether they fit, and their highest frame rate. */
const forecast *capacity_tick(const capacity *c);
bool capacity_suffices(const capacity *c);
double capacity_highest_fps(const capacity *c);

#endif
