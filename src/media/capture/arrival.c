#include "arrival.h"

#include <abreast/abreast.h>

#define JITTER_BUFFER "rtpjitterbuffer"

static GstStaticCaps our_clock = GST_STATIC_CAPS("timestamp/x-abreast-arrival");

/* This kind of meta has no tags, so depayloaders, parsers and decoders all copy it, in order, to what they make. */
static GstPadProbeReturn mark(G_GNUC_UNUSED GstPad *pad, GstPadProbeInfo *info, G_GNUC_UNUSED gpointer data)
{
    g_autoptr(GstCaps) reference = gst_static_caps_get(&our_clock);
    info->data = gst_buffer_make_writable(info->data);
    gst_buffer_add_reference_timestamp_meta(info->data, reference, (GstClockTime)abr_now_ns(), GST_CLOCK_TIME_NONE);
    return GST_PAD_PROBE_OK;
}

static void on_element_added(G_GNUC_UNUSED GstBin *pipeline, G_GNUC_UNUSED GstBin *parent, GstElement *element,
                             G_GNUC_UNUSED gpointer data)
{
    GstElementFactory *factory = gst_element_get_factory(element);
    if (!factory || !g_str_equal(GST_OBJECT_NAME(factory), JITTER_BUFFER))
        return;
    g_autoptr(GstPad) entry = gst_element_get_static_pad(element, "sink");
    gst_pad_add_probe(entry, GST_PAD_PROBE_TYPE_BUFFER, mark, NULL, NULL);
}

static void on_element_found(const GValue *element, G_GNUC_UNUSED gpointer data)
{
    on_element_added(NULL, NULL, g_value_get_object(element), NULL);
}

void arrival_mark_packets(GstElement *pipeline)
{
    GstIterator *present = gst_bin_iterate_recurse(GST_BIN(pipeline));
    gst_iterator_foreach(present, on_element_found, NULL);
    gst_iterator_free(present);
    g_signal_connect(pipeline, "deep-element-added", G_CALLBACK(on_element_added), NULL);
}

int64_t arrival_ns(GstBuffer *frame)
{
    g_autoptr(GstCaps) reference = gst_static_caps_get(&our_clock);
    const GstReferenceTimestampMeta *first = gst_buffer_get_reference_timestamp_meta(frame, reference);
    return first ? (int64_t)first->timestamp : 0;
}
