/* libavcodec's frames as pictures. */
#ifndef MEDIA_VIDEO_FRAMES_H
#define MEDIA_VIDEO_FRAMES_H

#include "demuxer.h"
#include "media/picture.h"

GstVideoOrientationMethod track_orientation(const demuxer *from);

/* The caller owns the result, which is upright and has no times. Takes `frame`, whose pixels it shares if it can.
 * `scaler` is as for libav_paint(). */
picture *picture_from_frame(AVFrame *frame, const demuxer *from, SwsContext **scaler, GError **error);

#endif
