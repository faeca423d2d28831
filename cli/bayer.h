/* Bayer mosaics, for which GStreamer has caps but no video format. */
#ifndef CLI_BAYER_H
#define CLI_BAYER_H

#include "options.h"

#include <cairo.h>
#include <gst/video/video.h>

#define BAYER_MEDIA_TYPE "video/x-bayer"

/* The caller owns the result, which shares the sample's pixels: a grey picture, laid out as `info` then says. Sets the
 * format and the sensor's fields in `sensor`. If `opts` gives no shift, reads every word to see that none is needed. */
GstBuffer *bayer_as_grey(GstSample *sample, const bayer_options *opts, GstVideoInfo *info, abr_frame *sensor,
                         GError **error);

/* Paints a surface of the frame's size, with one colour for each two by two: good enough to draw boxes on. */
void bayer_develop(const abr_frame *frame, cairo_surface_t *surface);

#endif
