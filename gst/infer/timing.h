/* When a frame was captured, and how long the element keeps frames. */
#ifndef GST_INFER_TIMING_H
#define GST_INFER_TIMING_H

#include <gst/gst.h>
#include <stdbool.h>
#include <stdint.h>

#define LATENCY_WINDOW 32

/* On the clock of abr_now_ns(): by a reference timestamp; or else by `running_time`, which only a live camera's frame
 * should give; or else `now_ns`. */
int64_t capture_time(GstElement *element, GstBuffer *buffer, GstClockTime running_time, int64_t now_ns);

/* Start from zeroed memory. */
typedef struct {
    int64_t recent_ns[LATENCY_WINDOW];
    uint64_t count;
    int64_t latency_ns; /* Above all of them; 0 if there are none. */
} latency_window;

/* Returns whether the latency has changed, which is seldom. */
bool latency_window_add(latency_window *g, int64_t took_ns);

#endif
