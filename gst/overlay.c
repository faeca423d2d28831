#include "overlay.h"

#include "media/canvas.h"
#include "media/picture.h"
#include "meta.h"

#include <gst/video/gstvideofilter.h>

/* What Cairo draws on in place. */
#define DRAWABLE GST_STATIC_CAPS(GST_VIDEO_CAPS_MAKE("{ BGRx, BGRA }"))

typedef GstVideoFilter AbreastOverlay;
typedef GstVideoFilterClass AbreastOverlayClass;
GType abreast_overlay_get_type(void);
G_DEFINE_TYPE(AbreastOverlay, abreast_overlay, GST_TYPE_VIDEO_FILTER)
GST_ELEMENT_REGISTER_DEFINE(abreastoverlay, "abreastoverlay", GST_RANK_NONE, abreast_overlay_get_type())

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, DRAWABLE);
static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, DRAWABLE);

static GstFlowReturn draw(GstVideoFilter *self, GstVideoFrame *frame)
{
    const int width = GST_VIDEO_FRAME_WIDTH(frame), height = GST_VIDEO_FRAME_HEIGHT(frame);
    g_autoptr(GArray) findings = meta_read_findings(frame->buffer, width, height);
    g_autoptr(cairo_surface_t) surface = cairo_image_surface_create_for_data(
        GST_VIDEO_FRAME_PLANE_DATA(frame, 0),
        GST_VIDEO_INFO_HAS_ALPHA(&frame->info) ? CAIRO_FORMAT_ARGB32 : CAIRO_FORMAT_RGB24, width, height,
        GST_VIDEO_FRAME_PLANE_STRIDE(frame, 0));
    g_autoptr(cairo_t) cr = cairo_create(surface);
    const canvas whole = canvas_prepare(cr, width, height);
    canvas_draw_findings(&whole, findings, 1);
    if (cairo_status(cr) == CAIRO_STATUS_SUCCESS)
        return GST_FLOW_OK;
    GST_ELEMENT_ERROR(self, STREAM, FAILED,
                      ("cannot draw on a frame of %dx%d: %s", width, height, cairo_status_to_string(cairo_status(cr))),
                      (NULL));
    return GST_FLOW_ERROR;
}

static void abreast_overlay_init(AbreastOverlay *self)
{
    /* Otherwise the base class drops late frames, and their results with them. */
    gst_base_transform_set_qos_enabled(GST_BASE_TRANSFORM(self), FALSE);
}

static void abreast_overlay_class_init(AbreastOverlayClass *type)
{
    GstElementClass *element = GST_ELEMENT_CLASS(type);
    gst_element_class_set_static_metadata(element, "Abreast overlay", "Filter/Editor/Video",
                                          "Draws boxes, labels and track ids", "Abreast");
    gst_element_class_add_static_pad_template(element, &sink_template);
    gst_element_class_add_static_pad_template(element, &src_template);
    type->transform_frame_ip = draw;
}
