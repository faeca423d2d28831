/* An RTSP source, set up for latency. */
#ifndef MEDIA_CAPTURE_RTSP_H
#define MEDIA_CAPTURE_RTSP_H

#include "pipeline/options.h"

#include <gst/gst.h>

/* Does nothing unless `source` is an rtspsrc. */
void rtsp_configure(GstElement *source, rtsp_transport transport);

/* rtspsrc reports a refused transport as a missing plugin. After such an error, this says so if the camera offered
 * video and sent none; otherwise it is NULL. */
const char *rtsp_refusal(GstElement *source, rtsp_transport transport);

#endif
