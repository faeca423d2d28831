#include "pads.h"

#include "nvmm.h"
#include "sink_pad.h"

#include <string.h>

#define MOST_NUMBER 1000000
#define SIZES(least)                                         \
    "width=[" #least                                         \
    "," G_STRINGIFY(ABR_MAX_FRAME_SIDE) "], height=[" #least \
                                        "," G_STRINGIFY(ABR_MAX_FRAME_SIDE) "], framerate=[0/1,2147483647/1]"
#define MOSAICS(depth) "rggb" depth ",grbg" depth ",gbrg" depth ",bggr" depth

static const char formats[] =
    "video/x-raw, format={NV12,I420,RGB,BGR,RGBx,RGBA,BGRx,BGRA,YUY2,UYVY,Y42B,Y444,GRAY8}, " SIZES(
        1) "; " BAYER_MEDIA_TYPE
           ", format={" MOSAICS("") "," MOSAICS("10le") "," MOSAICS("12le") "," MOSAICS("14le") "," MOSAICS(
               "16le") "}, " SIZES(2) "; "
                                      "video/x-raw(" NVMM_FEATURE "), format={NV12,I420,RGBA,BGRx,GRAY8}, " SIZES(1);

void pads_add_templates(GstElementClass *element_class)
{
    g_autoptr(GstCaps) caps = gst_caps_from_string(formats);
    GST_MINI_OBJECT_FLAG_SET(caps, GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
    /* To link two elements that have no pads yet, GStreamer takes the first template for a source. */
    gst_element_class_add_pad_template(element_class,
                                       gst_pad_template_new("src_%u", GST_PAD_SRC, GST_PAD_REQUEST, caps));
    gst_element_class_add_pad_template(element_class,
                                       gst_pad_template_new("sink_%u", GST_PAD_SINK, GST_PAD_REQUEST, caps));
}

static char *name_of(GstPadDirection direction, int number)
{
    return g_strdup_printf("%s_%d", direction == GST_PAD_SINK ? "sink" : "src", number);
}

/* -1 if it has none. */
static int number_in(const char *name)
{
    const char *bar = strchr(name, '_');
    guint64 number;
    return bar && g_ascii_string_to_unsigned(bar + 1, 10, 0, MOST_NUMBER, &number, NULL) ? (int)number : -1;
}

/* The caller owns the result, which may be NULL. */
static GstPad *find(GstElement *element, GstPadDirection direction, int number)
{
    g_autofree char *name = name_of(direction, number);
    return gst_element_get_static_pad(element, name);
}

static bool is_taken(GstElement *element, int number)
{
    g_autoptr(GstPad) pad = find(element, GST_PAD_SRC, number);
    return pad != NULL;
}

static GstIterator *iterate_partner(GstPad *pad, GstObject *element)
{
    const GstPadDirection other = GST_PAD_IS_SINK(pad) ? GST_PAD_SRC : GST_PAD_SINK;
    GstPad *partner = element ? find(GST_ELEMENT(element), other, number_in(GST_PAD_NAME(pad))) : NULL;
    if (!partner)
        return NULL;
    g_auto(GValue) value = G_VALUE_INIT;
    g_value_take_object(g_value_init(&value, GST_TYPE_PAD), partner);
    return gst_iterator_new_single(GST_TYPE_PAD, &value);
}

static GstPad *create(GstElement *element, GstPadDirection direction, int number)
{
    g_autofree char *name = name_of(direction, number);
    GstPad *pad = gst_pad_new_from_template(
        gst_element_get_pad_template(element, direction == GST_PAD_SINK ? "sink_%u" : "src_%u"), name);
    gst_pad_set_iterate_internal_links_function(pad, iterate_partner);
    GST_PAD_SET_PROXY_CAPS(pad);
    return pad;
}

GstPad *pads_request(GstElement *element, GstPadDirection direction, const char *name, current_setup_fn *current_setup)
{
    const bool any = !name || strchr(name, '%');
    int number = any ? 0 : number_in(name);
    while (any && is_taken(element, number))
        number++;
    if (number < 0 || is_taken(element, number))
        return NULL;
    GstPad *sink = create(element, GST_PAD_SINK, number), *source = create(element, GST_PAD_SRC, number);
    sink_pad_attach(sink, number, source, src_pad_attach(source, current_setup), current_setup);
    gst_element_add_pad(element, source);
    gst_element_add_pad(element, sink);
    return direction == GST_PAD_SINK ? sink : source;
}

void pads_release(GstElement *element, GstPad *pad)
{
    const int number = number_in(GST_PAD_NAME(pad));
    g_autoptr(GstPad) sink = find(element, GST_PAD_SINK, number);
    g_autoptr(GstPad) source = find(element, GST_PAD_SRC, number);
    if (!sink || !source)
        return;
    src_pad_abandon(gst_pad_get_element_private(source));
    gst_pad_set_active(source, FALSE);
    gst_pad_set_active(sink, FALSE);
    gst_element_remove_pad(element, sink);
    gst_element_remove_pad(element, source);
}
