/* A GStreamer pipeline, made from a description in gst-launch-1.0's syntax. */
#ifndef MEDIA_CAPTURE_LAUNCH_H
#define MEDIA_CAPTURE_LAUNCH_H

#include "util/failure.h"

#include <gst/gst.h>

/* The caller owns the result. Its bus keeps only errors, the end of the stream and our own messages. */
GstElement *launch_create(const char *description, GError **error);
void launch_destroy(GstElement *pipeline); /* Accepts NULL. */

/* Borrowed from the pipeline. */
GstElement *launch_element(GstElement *pipeline, const char *name);

/* Takes the next message of those types from the bus, waiting that long for it. Returns its type, or
 * GST_MESSAGE_UNKNOWN if none came. An error also sets `error`. */
GstMessageType launch_wait(GstElement *pipeline, GstMessageType types, GstClockTime timeout, GError **error);

/* Sets `error` if it returns GST_STATE_CHANGE_FAILURE. */
GstStateChangeReturn launch_set_state(GstElement *pipeline, GstState state, GError **error);

#endif
