/* What reading and writing with GStreamer have in common. */
#ifndef CLI_PIPELINE_H
#define CLI_PIPELINE_H

#include "util/failure.h"

#include <gst/gst.h>

/* The caller owns the result. Its bus keeps only errors, the end of the stream and our own messages. */
GstElement *pipeline_create(const char *description, GError **error);
void pipeline_destroy(GstElement *pipeline); /* Accepts NULL. */

/* Borrowed from the pipeline. */
GstElement *pipeline_element(GstElement *pipeline, const char *name);

/* Takes the next message of those types from the bus, waiting that long for it. Returns its type, or
 * GST_MESSAGE_UNKNOWN if none came. An error also sets `error`. */
GstMessageType pipeline_wait(GstElement *pipeline, GstMessageType types, GstClockTime timeout, GError **error);

/* Sets `error` if it returns GST_STATE_CHANGE_FAILURE. */
GstStateChangeReturn pipeline_set_state(GstElement *pipeline, GstState state, GError **error);

#endif
