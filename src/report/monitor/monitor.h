/* What follows a run from the side: --trace, --metrics, --report and the verdict. Safe from any thread, unless said. */
#ifndef REPORT_MONITOR_MONITOR_H
#define REPORT_MONITOR_MONITOR_H

#include "times.h"

typedef struct monitor monitor;

/* The caller owns the result, and destroys it after the engine. Opens its files and its port. Borrows `opts`. */
monitor *monitor_create(const options *opts, GError **error);
void monitor_destroy(monitor *w); /* Accepts NULL. */

/* An abr_span_fn, whose context is the monitor. */
void monitor_span(const abr_span_info *span, void *context);

/* Before anything else about that camera, which is an index of the options' sources. `name` is fit to be shown, and is
 * copied. */
void monitor_add_camera(monitor *w, int camera, const char *name, const void *stream_context, bool live);

/* When the frames begin to run. */
void monitor_start(monitor *w, const abr_cascade *cascade);

/* Every frame that a source gives is counted in, and then ends in exactly one of the next two. */
void monitor_frame_in(monitor *w, int camera);
void monitor_result(monitor *w, const monitored_frame *frame,
                    const abr_result *result);   /* A failed or dropped one too. */
void monitor_frame_lost(monitor *w, int camera); /* It was dropped or refused before its stream took it. */

/* A live camera has begun to give frames, or has failed to. `why` is NULL for the first, and fit to be shown. */
void monitor_connection(monitor *w, int camera, const char *why);

void monitor_frame_skipped(monitor *w, int camera); /* By --fps. It is not counted in. */

void monitor_tick(monitor *w, int64_t release_ns, int64_t latency_ns);

/* Once, after the last result and before the engine ends. Adds the verdict to the summary, and completes the report. */
bool monitor_finish(monitor *w, verifying_cost verifying, GString *summary, GError **error);

#endif
