#include "messages.h"

GST_DEBUG_CATEGORY(infer_debug);

char *message_text(const GError *error)
{
    return options_respell(&(options){ .spelling = ABR_SPELL_PROPERTY }, error->message);
}

void post_camera_error(GstPad *pad, int camera, const GError *error)
{
    g_autoptr(GstElement) element = gst_pad_get_parent_element(pad);
    g_autofree char *text = message_text(error);
    if (element)
        GST_ELEMENT_ERROR(element, STREAM, FAILED, ("camera %d: %s", camera, text), (NULL));
}

void post_flow_error(GstPad *pad, GstFlowReturn flow)
{
    g_autoptr(GstElement) element = gst_pad_get_parent_element(pad);
    if (element)
        GST_ELEMENT_FLOW_ERROR(element, flow);
}

void post_latency(GstPad *pad)
{
    g_autoptr(GstElement) element = gst_pad_get_parent_element(pad);
    if (element)
        gst_element_post_message(element, gst_message_new_latency(GST_OBJECT(element)));
}

void post_drop(GstPad *pad, const job *j, uint64_t processed, uint64_t dropped)
{
    g_autoptr(GstElement) element = gst_pad_get_parent_element(pad);
    if (!element)
        return;
    GST_DEBUG_OBJECT(pad, "dropped frame %" G_GINT64_FORMAT ": %s", j->stamp.frame, j->dropped);
    GstMessage *message = gst_message_new_qos(GST_OBJECT(element), TRUE, j->running_time, j->stream_time,
                                              j->buffer->pts, j->buffer->duration);
    gst_message_set_qos_stats(message, GST_FORMAT_BUFFERS, processed, dropped);
    gst_structure_set(gst_message_writable_structure(message), "camera", G_TYPE_INT, j->stamp.camera, "frame",
                      G_TYPE_INT64, j->stamp.frame, "reason", G_TYPE_STRING, j->dropped, NULL);
    gst_element_post_message(element, message);
}
