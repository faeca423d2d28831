/* Follows one camera's objects from frame to frame, by ByteTrack's method. One thread at a time. */
#ifndef PIPELINE_TRACKER_H
#define PIPELINE_TRACKER_H

#include "pipeline/findings.h"

/* Detect down to this score, so that a track outlasts a dip below the threshold for reporting. */
#define TRACKER_LOW_SCORE 0.1f
/* A track ends when it has been missed in so many updates running. */
#define TRACKER_PATIENCE 30

typedef struct tracker tracker;

/* The caller owns the result. */
tracker *tracker_create(void);
void tracker_destroy(tracker *t); /* Accepts NULL. */

/* Ends every track, as after a seek. No id is used again. */
void tracker_reset(tracker *t);

/* Sets `track_id` in `findings`, the objects to report. `weak`, which may be NULL, are those that scored too low for
 * that: they continue tracks but start none. A track keeps to one model, and outlasts a change of class.
 * `frame` rises, by more than 1 where frames were skipped or dropped; if it does not, the tracker is reset. */
void tracker_update(tracker *t, int64_t frame, GArray *findings, const GArray *weak);

/* Moves those that score no more than `confidence` to a new list, which the caller owns. None may have a parent. */
GArray *tracker_take_weak(GArray *findings, float confidence);

/* Both of those, for one threshold: leaves in `findings` the objects to report. The weak ones are taken from `result`,
 * since a config file's thresholds may have kept them out of `findings`. */
void tracker_follow(tracker *t, int64_t frame, GArray *findings, const abr_result *result, int model_id,
                    float confidence);

#endif
