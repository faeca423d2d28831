/* A GStreamer plugin that stands in for JetPack's: a decoder of the highest rank that gives only NVMM, and, if it is
 * built with -DCONVERTER='"NAME"', the element that copies frames out of it. Every frame that it decodes is white. */
#include <gst/base/gstbasetransform.h>
#include <gst/gst.h>

#define PACKAGE "fake"
#define NVMM "video/x-raw(memory:NVMM),width=[1,8192]"
#define SIDE 64
#define FRAME_BYTES (SIDE * SIDE)

typedef GstBaseTransform Fake;
typedef GstBaseTransformClass FakeClass;

typedef struct {
    const char *kind, *takes, *gives;
} role;

static GstCaps *other_side(GstBaseTransform *self, GstPadDirection direction, G_GNUC_UNUSED GstCaps *caps,
                           GstCaps *filter)
{
    g_autoptr(GstCaps) all =
        gst_caps_make_writable(gst_pad_get_pad_template_caps(direction == GST_PAD_SINK ? self->srcpad : self->sinkpad));
    if (direction == GST_PAD_SINK)
        gst_caps_set_simple(all, "format", G_TYPE_STRING, "GRAY8", "width", G_TYPE_INT, SIDE, "height", G_TYPE_INT,
                            SIDE, NULL);
    return filter ? gst_caps_intersect(all, filter) : gst_caps_ref(all);
}

static GstFlowReturn make_frame(G_GNUC_UNUSED GstBaseTransform *self, GstBuffer *in, GstBuffer **out)
{
    *out = gst_buffer_new_allocate(NULL, FRAME_BYTES, NULL);
    gst_buffer_copy_into(*out, in, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
    return GST_FLOW_OK;
}

static GstFlowReturn fill_frame(G_GNUC_UNUSED GstBaseTransform *self, G_GNUC_UNUSED GstBuffer *in, GstBuffer *out)
{
    gst_buffer_memset(out, 0, 255, FRAME_BYTES);
    return GST_FLOW_OK;
}

static void init_class(gpointer klass, gpointer data)
{
    const role *as = data;
    g_autoptr(GstCaps) takes = gst_caps_from_string(as->takes), gives = gst_caps_from_string(as->gives);
    gst_element_class_set_static_metadata(klass, "Fake", as->kind, "A stand-in", "The Abreast project");
    gst_element_class_add_pad_template(klass, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, takes));
    gst_element_class_add_pad_template(klass, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, gives));
    FakeClass *transform = klass;
    transform->transform_caps = other_side;
    transform->prepare_output_buffer = make_frame;
    transform->transform = fill_frame;
}

static gboolean add(GstPlugin *plugin, const char *name, guint rank, const role *as)
{
    const GTypeInfo info = { sizeof(FakeClass), .class_init = init_class, .class_data = as,
                             .instance_size = sizeof(Fake) };
    return gst_element_register(plugin, name, rank, g_type_register_static(GST_TYPE_BASE_TRANSFORM, name, &info, 0));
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
