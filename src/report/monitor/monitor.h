/* Counts what happens in a run, and makes --trace, --metrics, --report and the verdict from that. Safe from any thread,
 * unless noted. */
#ifndef REPORT_MONITOR_MONITOR_H
#define REPORT_MONITOR_MONITOR_H

#include "pipeline/cascade.h"
#include "stats.h"

typedef struct monitor monitor;

/* The caller owns the result, and destroys it after the engine. Opens its files and its port. Borrows `opts`. */
monitor *monitor_create(const options *opts, GError **error);
void monitor_destroy(monitor *self); /* Accepts NULL. */

/* An abr_span_fn, whose context is the monitor. */
void monitor_span(const abr_span_info *span, void *context);

/* Call it first for each of the options' sources, in order: `camera` below is an index of them. Copies `source`, which
 * is fit to be shown. */
void monitor_add_camera(monitor *self, const char *source, const void *stream_context, bool live);

/* Call it when the frames begin to run. */
void monitor_start(monitor *self, const abr_cascade *cascade);

/* Every frame that a source gives is counted in, and then ends in exactly one of the next two. */
void monitor_frame_in(monitor *self, int camera);
void monitor_result(monitor *self, const frame_times *frame,
                    const abr_result *result);      /* A failed or dropped one too. */
void monitor_frame_lost(monitor *self, int camera); /* It was dropped or refused before its stream took it. */

/* A live camera has begun to give frames, or any camera has had a fault. `why` is NULL for the first, and fit to be
 * shown. */
void monitor_connection(monitor *self, int camera, const char *why);

void monitor_frame_skipped(monitor *self, int camera); /* By --fps. It is not counted in. */

void monitor_tick(monitor *self, int64_t release_ns, int64_t latency_ns);

/* For the progress bar: adds the frames that ran or were skipped to `done`, and the others that ended to `dropped`. */
void monitor_count_frames(monitor *self, int64_t *done, int64_t *dropped);

/* Borrowed. Read it only after the last result. */
const run_stats *monitor_stats(const monitor *self);

/* Call it once, after the last result and before the engine ends. Adds the verdict to the summary, and completes the
 * report. */
bool monitor_finish(monitor *self, verifying_cost verifying, GString *summary, GError **error);

#endif
