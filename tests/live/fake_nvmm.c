/* A GStreamer plugin that stands in for JetPack's: a decoder of the highest rank that gives only NVMM, and, if it is
 * built with -DCONVERTER='"NAME"', the element that copies frames out of it. Every frame that it decodes is white. */
#include <gst/video/gstvideodecoder.h>

#define PACKAGE "fake"
#define NVMM "video/x-raw(memory:NVMM)"
#define FRAME ",format=GRAY8,width=64,height=64"
#define FRAME_BYTES 4096

typedef struct {
    const char *kind, *takes, *gives;
} role;

static gboolean negotiate(GstVideoDecoder *self)
{
    g_autoptr(GstCaps) all = gst_pad_get_pad_template_caps(self->srcpad);
    g_autofree char *kind = gst_caps_to_string(all), *text = g_strconcat(kind, FRAME, NULL);
    g_autoptr(GstCaps) caps = gst_caps_from_string(text);
    return gst_pad_push_event(self->srcpad, gst_event_new_caps(caps));
}

static gboolean set_format(GstVideoDecoder *self, GstVideoCodecState *state)
{
    gst_video_codec_state_unref(gst_video_decoder_set_output_state(self, GST_VIDEO_FORMAT_GRAY8, 64, 64, state));
    return negotiate(self);
}

static GstFlowReturn handle_frame(GstVideoDecoder *self, GstVideoCodecFrame *frame)
{
    frame->output_buffer = gst_buffer_new_allocate(NULL, FRAME_BYTES, NULL);
    gst_buffer_memset(frame->output_buffer, 0, 255, FRAME_BYTES);
    return gst_video_decoder_finish_frame(self, frame);
}

static void init_class(gpointer klass, gpointer data)
{
    const role *as = data;
    g_autoptr(GstCaps) takes = gst_caps_from_string(as->takes), gives = gst_caps_from_string(as->gives);
    gst_element_class_set_static_metadata(klass, "Fake", as->kind, "A stand-in", "The Abreast project");
    gst_element_class_add_pad_template(klass, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, takes));
    gst_element_class_add_pad_template(klass, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, gives));
    GstVideoDecoderClass *decoder = klass;
    decoder->negotiate = negotiate;
    decoder->set_format = set_format;
    decoder->handle_frame = handle_frame;
}

static gboolean add(GstPlugin *plugin, const char *name, guint rank, const role *as)
{
    const GTypeInfo info = { sizeof(GstVideoDecoderClass), .class_init = init_class, .class_data = as,
                             .instance_size = sizeof(GstVideoDecoder) };
    return gst_element_register(plugin, name, rank, g_type_register_static(GST_TYPE_VIDEO_DECODER, name, &info, 0));
}

static gboolean add_all(GstPlugin *plugin)
{
#ifdef CONVERTER
    static const role converter = { "Filter/Converter/Video", NVMM, "video/x-raw" };
    add(plugin, CONVERTER, GST_RANK_PRIMARY, &converter);
#endif
    static const role decoder = { "Codec/Decoder/Video", "video/x-h264;image/jpeg", NVMM };
    return add(plugin, "nvv4l2decoder", GST_RANK_PRIMARY + 11, &decoder);
}

GST_PLUGIN_DEFINE(1, 20, fake_nvmm, "Stand-ins", add_all, "1", "unknown", PACKAGE, "none")
