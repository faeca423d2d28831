#include "decoder.h"

#include "container.h"
#include "demuxer.h"
#include "live/arrival.h"
#include "live/await.h"
#include "live/liveness.h"
#include "live/rtsp.h"
#include "media/pinned.h"
#include "pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <gst/app/gstappsink.h>
#include <unistd.h>

/* After an error upstream, the pictures before it are still on their way through the decoder. */
#define GRACE_NS (500 * (int64_t)GST_MSECOND)

#define SINK                                                                                                           \
    "appsink name=abreast-sink sync=false max-buffers=1 enable-last-sample=false caps=\"video/x-raw;" BAYER_MEDIA_TYPE \
    "\""
#define DECODEBIN "decodebin name=abreast-decoder " SINK

struct decoder {
    GstElement *pipeline;
    GstAppSink *sink;
    container_facts facts;
    decoder_kind kind;
    bayer_options bayer;
    int threads;
    int fifo; /* Its descriptor, or -1. */
    rtsp_transport transport;
    bool live, playing, delivered;
    GstSegment segment; /* Of the last picture. */
    GError *failure;    /* The first. */
};

static bool is_uncompressed(const GstCaps *caps)
{
    const GstStructure *type = gst_caps_get_size(caps) ? gst_caps_get_structure(caps, 0) : NULL;
    return type && (gst_structure_has_name(type, "video/x-raw") || gst_structure_has_name(type, BAYER_MEDIA_TYPE));
}

/* Sound and subtitles come out as they are, and go nowhere. */
static gboolean should_decode(G_GNUC_UNUSED GstElement *bin, G_GNUC_UNUSED GstPad *pad, GstCaps *caps,
                              G_GNUC_UNUSED gpointer data)
{
    if (gst_caps_get_size(caps) == 0)
        return TRUE;
    const char *name = gst_structure_get_name(gst_caps_get_structure(caps, 0));
    return !g_str_has_prefix(name, "audio/") && !g_str_has_prefix(name, "subpicture/") && !is_uncompressed(caps);
}

/* Where it can pull, decodebin ignores the caps that it is given and guesses a type from the bytes. */
static GstPadProbeReturn refuse_to_pull_pixels(GstPad *pad, GstPadProbeInfo *info, G_GNUC_UNUSED gpointer data)
{
    if (GST_QUERY_TYPE(GST_PAD_PROBE_INFO_QUERY(info)) != GST_QUERY_SCHEDULING)
        return GST_PAD_PROBE_OK;
    g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(pad, NULL);
    return is_uncompressed(caps) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

/* The first track of raw video links. Every other pad is refused. */
static void on_pad_added(G_GNUC_UNUSED GstElement *bin, GstPad *pad, decoder *dec)
{
    g_autoptr(GstPad) sink = gst_element_get_static_pad(GST_ELEMENT(dec->sink), "sink");
    gst_pad_link(pad, sink);
}

static void on_no_more_pads(GstElement *bin, decoder *dec)
{
    g_autoptr(GstPad) sink = gst_element_get_static_pad(GST_ELEMENT(dec->sink), "sink");
    if (!gst_pad_is_linked(sink))
        GST_ELEMENT_ERROR(bin, STREAM, CODEC_NOT_FOUND, ("it has no video track that can be decoded"), (NULL));
}

static void set_if_present(GstElement *element, const char *property, int value)
{
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), property))
        g_object_set(element, property, value, NULL);
}

static void on_element_added(G_GNUC_UNUSED GstBin *pipeline, GstBin *parent, GstElement *element, decoder *dec)
{
    demuxer_keep_errors(parent, element);
    if (!g_str_has_prefix(G_OBJECT_TYPE_NAME(element), "avdec_"))
        return;
    /* Left alone, each of libav's decoders takes a thread and a set of frames for every core. */
    set_if_present(element, "max-threads", dec->threads);
    /* A frame that libav still refers to is copied on its way out. This sends the copy to a pool, not to new memory. */
    if (pinning_is_on())
        set_if_present(element, "direct-rendering", FALSE);
}

static void on_source_setup(G_GNUC_UNUSED GstElement *bin, GstElement *source, decoder *dec)
{
    rtsp_configure(source, dec->transport);
}

/* So the bus is the one thing to wait for. */
static void wake_reader(GstAppSink *sink, G_GNUC_UNUSED gpointer data)
{
    gst_element_post_message(GST_ELEMENT(sink),
                             gst_message_new_application(GST_OBJECT(sink), gst_structure_new_empty("wake")));
}

static GstFlowReturn on_sample(GstAppSink *sink, gpointer data)
{
    wake_reader(sink, data);
    return GST_FLOW_OK;
}

/* Unless told that we honour strides, a decoder copies each picture into a tight layout. */
static GstPadProbeReturn offer_video_meta(G_GNUC_UNUSED GstPad *pad, GstPadProbeInfo *info, G_GNUC_UNUSED gpointer data)
{
    GstQuery *query = GST_PAD_PROBE_INFO_QUERY(info);
    if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION)
        return GST_PAD_PROBE_OK;
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return GST_PAD_PROBE_HANDLED;
}

static bool build(decoder *dec, const char *location, GError **error)
{
    static const struct {
        const char *description, *property;
    } recipes[] = {
        /* Its pixels are libjpeg's and libpng's own, as OpenCV's are. jpegdec throws away chroma, and pngdec garbles
         * 16 bits. It recognises formats by their content, so it gets no caps. */
        [DECODE_IMAGE] = { "filesrc name=source blocksize=262144 ! gdkpixbufdec ! " SINK, "location" },
        [DECODE_VIDEO] = { "filesrc name=source ! " DECODEBIN, "location" },
        /* filesrc blocks until there is a writer, and then closes the pipe on it and opens it again. */
        [DECODE_FIFO] = { "fdsrc name=source ! " DECODEBIN, "fd" },
        [DECODE_DEVICE] = { "v4l2src name=source ! " DECODEBIN, "device" },
        [DECODE_URI] = { "uri" DECODEBIN, "uri" },
        [DECODE_PIPELINE] = { " ! " DECODEBIN, NULL },
    };
    const char *property = recipes[dec->kind].property;
    g_autofree char *description = g_strconcat(property ? "" : location, recipes[dec->kind].description, NULL);
    dec->pipeline = pipeline_create(description, error);
    if (!dec->pipeline)
        return false;
    arrival_mark_packets(dec->pipeline);

    GstElement *bin = pipeline_element(dec->pipeline, "abreast-decoder");
    if (dec->kind == DECODE_FIFO)
        g_object_set(pipeline_element(dec->pipeline, "source"), property, dec->fifo, NULL);
    else if (property)
        g_object_set(dec->kind == DECODE_URI ? bin : pipeline_element(dec->pipeline, "source"), property, location,
                     NULL);
    dec->sink = GST_APP_SINK(pipeline_element(dec->pipeline, "abreast-sink"));
    gst_app_sink_set_callbacks(dec->sink, &(GstAppSinkCallbacks){ .eos = wake_reader, .new_sample = on_sample }, NULL,
                               NULL);
    g_autoptr(GstPad) pad = gst_element_get_static_pad(GST_ELEMENT(dec->sink), "sink");
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, offer_video_meta, NULL, NULL);
    if (dec->kind == DECODE_PIPELINE) {
        g_autoptr(GstPad) entry = gst_element_get_static_pad(bin, "sink");
        gst_pad_add_probe(entry, GST_PAD_PROBE_TYPE_QUERY_UPSTREAM, refuse_to_pull_pixels, NULL, NULL);
    }
    if (dec->kind == DECODE_URI)
        g_signal_connect(bin, "source-setup", G_CALLBACK(on_source_setup), dec);
    if (bin) {
        g_signal_connect(bin, "autoplug-continue", G_CALLBACK(should_decode), NULL);
        g_signal_connect(bin, "pad-added", G_CALLBACK(on_pad_added), dec);
        g_signal_connect(bin, "no-more-pads", G_CALLBACK(on_no_more_pads), dec);
        g_signal_connect(dec->pipeline, "deep-element-added", G_CALLBACK(on_element_added), dec);
    }
    return true;
}

static bool start(decoder *dec, const char *location, GError **error)
{
    if (dec->kind == DECODE_IMAGE || dec->kind == DECODE_VIDEO)
        dec->facts = container_examine(location);
    /* Half an image decodes as a whole one with a blank lower part. */
    if (dec->kind == DECODE_IMAGE && dec->facts.truncated)
        return fail(error, "the file is truncated");
    if (dec->kind == DECODE_FIFO && (dec->fifo = open(location, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
        return fail(error, "%s", g_strerror(errno));
    if (!build(dec, location, error))
        return false;
    dec->live = liveness_declared(dec->pipeline);
    if (dec->live)
        return true;
    const GstStateChangeReturn change = pipeline_set_state(dec->pipeline, GST_STATE_PAUSED, error);
    dec->live = change == GST_STATE_CHANGE_NO_PREROLL;
    return change != GST_STATE_CHANGE_FAILURE;
}

decoder *decoder_open(const decoder_recipe *recipe, GError **error)
{
    decoder *dec = g_new(decoder, 1);
    *dec = (decoder){ .kind = recipe->kind,
                      .bayer = recipe->bayer,
                      .threads = recipe->threads,
                      .fifo = -1,
                      .transport = recipe->transport };
    if (start(dec, recipe->location, error))
        return dec;
    decoder_close(dec);
    return NULL;
}

void decoder_close(decoder *dec)
{
    if (!dec)
        return;
    pipeline_destroy(dec->pipeline);
    if (dec->fifo >= 0)
        close(dec->fifo);
    g_clear_error(&dec->failure);
    g_free(dec);
}

bool decoder_is_live(const decoder *dec)
{
    return dec->live;
}

int64_t decoder_duration_ns(const decoder *dec)
{
    gint64 duration;
    return gst_element_query_duration(dec->pipeline, GST_FORMAT_TIME, &duration) ? MAX(duration, 0) : 0;
}

static void add_file(const GValue *element, gpointer paths)
{
    char *path = NULL;
    g_object_get(g_value_get_object(element), "location", &path, NULL);
    if (path)
        g_ptr_array_add(paths, path);
}

void decoder_list_files(const decoder *dec, GPtrArray *paths)
{
    GstIterator *readers = gst_bin_iterate_all_by_element_factory_name(GST_BIN(dec->pipeline), "filesrc");
    while (gst_iterator_foreach(readers, add_file, paths) == GST_ITERATOR_RESYNC)
        gst_iterator_resync(readers);
    gst_iterator_free(readers);
}

static GstVideoOrientationMethod orientation(const decoder *dec)
{
    GstVideoOrientationMethod method = dec->facts.orientation;
    g_autoptr(GstPad) pad = gst_element_get_static_pad(GST_ELEMENT(dec->sink), "sink");
    for (guint i = 0;; i++) {
        g_autoptr(GstEvent) event = gst_pad_get_sticky_event(pad, GST_EVENT_TAG, i);
        if (!event)
            return method;
        GstTagList *tags;
        gst_event_parse_tag(event, &tags);
        gst_video_orientation_from_tag(tags, &method);
    }
}

/* Sets `error` unless this is the proper end. */
static void judge_end(const decoder *dec, GError **error)
{
    const GError *failure = dec->failure;
    const bool unknown = g_error_matches(failure, GST_STREAM_ERROR, GST_STREAM_ERROR_TYPE_NOT_FOUND) ||
                         g_error_matches(failure, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE);
    if (dec->facts.truncated)
        fail(error, "the file is truncated");
    else if (dec->kind == DECODE_IMAGE && !dec->delivered)
        fail(error, "not an image that can be decoded");
    else if (unknown)
        fail(error, "not a video that can be decoded");
    else if (failure)
        fail(error, "%s", failure->message);
    else if (!dec->delivered)
        fail(error, "it has no frames");
}

static void explain_missing_plugin(const decoder *dec, GError **error)
{
    g_autoptr(GstElement) source = NULL;
    g_object_get(pipeline_element(dec->pipeline, "abreast-decoder"), "source", &source, NULL);
    const char *refusal = source ? rtsp_refusal(source, dec->transport) : NULL;
    fail_outage(error, "%s", refusal ? refusal : "it has no video track that the installed plugins decode");
}

static void judge_live_end(const decoder *dec, GError **error)
{
    /* Cameras lock an account after a few wrong passwords. */
    if (g_error_matches(dec->failure, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_AUTHORIZED))
        fail(error, "%s", dec->failure->message);
    else if (dec->kind == DECODE_URI && g_error_matches(dec->failure, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN))
        explain_missing_plugin(dec, error);
    else if (dec->failure)
        fail_outage(error, "%s", dec->failure->message);
    /* rtspsrc takes a server that hangs up for the end of the stream, but a camera has no end. */
    else if (!liveness_is_counted(dec->pipeline) && decoder_duration_ns(dec) == 0)
        fail_outage(error, "the connection ended");
    else if (!dec->delivered)
        fail(error, "it has no frames");
}

/* A flush, a seek or another stream brings a new segment. A live source also marks a discontinuity wherever it has
 * merely dropped a frame, so there the mark does not count. */
static bool follows_break(decoder *dec, GstSample *sample)
{
    const GstSegment *segment = gst_sample_get_segment(sample);
    const bool same_segment = gst_segment_is_equal(segment, &dec->segment);
    dec->segment = *segment;
    return !same_segment || (!dec->live && GST_BUFFER_IS_DISCONT(gst_sample_get_buffer(sample)));
}

static picture *take(decoder *dec, GstSample *sample, GError **error)
{
    picture *pic = picture_create(sample, orientation(dec), &dec->bayer, error);
    if (pic) {
        pic->after_break = follows_break(dec, sample) && dec->delivered;
        pic->capture_ns = dec->live ? liveness_capture_ns(dec->pipeline, sample) : 0;
    }
    dec->delivered = true;
    /* Seeing that no shift is needed reads a whole frame, so the first one stands for the rest. */
    dec->bayer.shift = MAX(dec->bayer.shift, 0);
    return pic;
}

/* Empties the bus, and keeps its first error. */
static void read_bus(decoder *dec)
{
    while (pipeline_wait(dec->pipeline, GST_MESSAGE_ERROR, 0, dec->failure ? NULL : &dec->failure))
        continue;
}

picture *decoder_next(decoder *dec, int64_t until_ns, GCancellable *stop, GError **error)
{
    if (!dec->playing)
        pipeline_set_state(dec->pipeline, GST_STATE_PLAYING, &dec->failure);
    dec->playing = true;

    GPollFD bus;
    gst_bus_get_pollfd(GST_ELEMENT_BUS(dec->pipeline), &bus);
    for (await_outcome waited = AWAIT_READY; !g_cancellable_is_cancelled(stop);) {
        read_bus(dec);
        g_autoptr(GstSample) sample = gst_app_sink_try_pull_sample(dec->sink, 0);
        if (sample)
            return take(dec, sample, error);
        if (gst_app_sink_is_eos(dec->sink) || (dec->failure && (dec->live || waited == AWAIT_TIME))) {
            /* An element posts its error before it ends the stream. */
            read_bus(dec);
            (dec->live ? judge_live_end : judge_end)(dec, error);
            break;
        }
        if (waited == AWAIT_TIME)
            break;
        waited = await(bus.fd, dec->failure ? abr_now_ns() + GRACE_NS : until_ns, stop);
    }
    return NULL;
}
