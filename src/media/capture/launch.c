#include "launch.h"

#include <string.h>

/* Nothing else reads the bus, so other messages would pile up for as long as a camera runs. */
static GstBusSyncReply filter_message(G_GNUC_UNUSED GstBus *bus, GstMessage *message, G_GNUC_UNUSED gpointer data)
{
    if (message->type & (GST_MESSAGE_ERROR | GST_MESSAGE_EOS | GST_MESSAGE_APPLICATION) &&
        !GST_MESSAGE_TYPE_IS_EXTENDED(message))
        return GST_BUS_PASS;
    gst_message_unref(message);
    return GST_BUS_DROP;
}

GstElement *launch_create(const char *description, GError **error)
{
    GstElement *pipeline = gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
    if (!pipeline)
        return NULL;
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(pipeline), filter_message, NULL, NULL);
    return gst_object_ref_sink(pipeline);
}

void launch_destroy(GstElement *pipeline)
{
    if (!pipeline)
        return;
    gst_element_set_state(pipeline, GST_STATE_NULL);
    /* A message holds the element that posted it. */
    gst_bus_set_flushing(GST_ELEMENT_BUS(pipeline), TRUE);
    gst_object_unref(pipeline);
}

GstElement *launch_element(GstElement *pipeline, const char *name)
{
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), name);
    return element;
}

/* A resource's error names its cause only in the text for debugging, below a line of source code. */
static void explain(GstMessage *message, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *debug = NULL;
    gst_message_parse_error(message, &cause, &debug);
    const char *detail = debug ? strrchr(g_strchomp(debug), '\n') : NULL;
    const bool vague =
        cause->domain == GST_RESOURCE_ERROR || g_error_matches(cause, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED);
    if (detail && vague)
        g_set_error(error, cause->domain, cause->code, "%s (%s)", cause->message, detail + 1);
    else
        g_propagate_error(error, g_steal_pointer(&cause));
}

GstMessageType launch_wait(GstElement *pipeline, GstMessageType types, GstClockTime timeout, GError **error)
{
    g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), timeout, types);
    if (!message)
        return GST_MESSAGE_UNKNOWN;
    if (message->type == GST_MESSAGE_ERROR)
        explain(message, error);
    return message->type;
}

GstStateChangeReturn launch_set_state(GstElement *pipeline, GstState state, GError **error)
{
    const GstStateChangeReturn change = gst_element_set_state(pipeline, state);
    if (change == GST_STATE_CHANGE_FAILURE && !launch_wait(pipeline, GST_MESSAGE_ERROR, 0, error))
        fail(error, "GStreamer cannot start it");
    return change;
}
