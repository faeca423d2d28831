/* An RTSP source, set up for latency. */
#ifndef MEDIA_CAPTURE_RTSP_H
#define MEDIA_CAPTURE_RTSP_H

#include "pipeline/options.h"

#include <gst/gst.h>

/* Does nothing unless `source` is an rtspsrc. */
void rtsp_configure(GstElement *source, rtsp_transport transport);

/* Does for rtph265depay what the property "wait-for-keyframe" does for other depayloaders, and nothing to those. */
void rtsp_wait_for_keyframes(GstElement *element);

/* rtspsrc reports a refused transport as a missing plugin. After such an error, this says so if the camera offered
 * video and sent none; otherwise it is NULL. */
const char *rtsp_refusal(GstElement *source, rtsp_transport transport);

#endif
