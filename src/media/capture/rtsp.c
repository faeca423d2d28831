#include "rtsp.h"

/* Packets that are in order pass at once. Only the first, and those behind a missing one, wait this long. */
#define REORDER_MS 100
#define UDP_TRIAL_US (G_GUINT64_CONSTANT(3) * G_USEC_PER_SEC)
#define AWAITS_VIDEO "abreast-awaits-video"

static gboolean is_video(GstElement *source, G_GNUC_UNUSED guint stream, GstCaps *caps, G_GNUC_UNUSED gpointer data)
{
    const bool video = g_strcmp0(gst_structure_get_string(gst_caps_get_structure(caps, 0), "media"), "video") == 0;
    if (video)
        g_object_set_data(G_OBJECT(source), AWAITS_VIDEO, source);
    return video;
}

static void on_pad_added(GstElement *source, G_GNUC_UNUSED GstPad *pad, G_GNUC_UNUSED gpointer data)
{
    g_object_set_data(G_OBJECT(source), AWAITS_VIDEO, NULL);
}

void rtsp_configure(GstElement *source, rtsp_transport transport)
{
    if (!g_str_equal(G_OBJECT_TYPE_NAME(source), "GstRTSPSrc"))
        return;
    /* With only UDP there is nothing to fall back on, and silence is the watchdog's to judge. */
    g_object_set(source, "latency", REORDER_MS, "timeout", transport == RTSP_UDP ? 0 : UDP_TRIAL_US, NULL);
    /* Timestamps then follow the packets' arrival, however the camera's clock drifts. */
    gst_util_set_object_arg(G_OBJECT(source), "buffer-mode", "slave");
    if (transport != RTSP_AUTO)
        gst_util_set_object_arg(G_OBJECT(source), "protocols", transport == RTSP_TCP ? "tcp" : "udp+udp-mcast");
    g_signal_connect(source, "select-stream", G_CALLBACK(is_video), NULL);
    g_signal_connect(source, "pad-added", G_CALLBACK(on_pad_added), NULL);
}

const char *rtsp_refusal(GstElement *source, rtsp_transport transport)
{
    static const char *const refusals[] = {
        [RTSP_AUTO] = "it refuses to send its video over either UDP or TCP",
        [RTSP_TCP] = "it refuses to send its video over TCP: try --rtsp-transport udp",
        [RTSP_UDP] = "it refuses to send its video over UDP: try --rtsp-transport tcp",
    };
    return g_object_get_data(G_OBJECT(source), AWAITS_VIDEO) ? refusals[transport] : NULL;
}

typedef struct {
    bool started, waiting;
} keyframe_wait;

static GstPadProbeReturn drop_until_keyframe(G_GNUC_UNUSED GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    keyframe_wait *wait = data;
    const GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    /* A depayloader marks its first frame, and each that follows a lost packet or lacks one. */
    if (GST_BUFFER_IS_DISCONT(buffer) && wait->started)
        wait->waiting = true;
    else if (!GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT))
        wait->waiting = false;
    wait->started = true;
    return wait->waiting ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

void rtsp_wait_for_keyframes(GstElement *element)
{
    if (!g_str_equal(G_OBJECT_TYPE_NAME(element), "GstRtpH265Depay"))
        return;
    g_autoptr(GstPad) pad = gst_element_get_static_pad(element, "src");
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, drop_until_keyframe, g_new0(keyframe_wait, 1), g_free);
}
