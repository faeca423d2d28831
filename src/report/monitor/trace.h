/* --trace: events wait in a bounded queue for a thread that writes them, so nothing else waits for the disk.
 * Safe from any thread. */
#ifndef REPORT_MONITOR_TRACE_H
#define REPORT_MONITOR_TRACE_H

#include "timeline.h"

typedef struct trace trace;

/* The caller owns the result. Borrows `opts`, and only checks their path. */
trace *trace_create(const options *opts, GError **error);

/* Opens the file, if that has not been done. Until then events only gather. */
void trace_begin(trace *t);
void trace_destroy(trace *t); /* Accepts NULL. Completes the file. */

/* Takes the event's text. An event that finds the queue full is counted and left out, unless it adds a camera. */
void trace_add(trace *t, const timeline_event *event);

/* Waits until everything added so far is written, and says if events were left out. False if a write has failed, which
 * has been reported. */
bool trace_flush(trace *t);

#endif
