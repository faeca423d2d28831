/* A V4L2 device that gives Bayer mosaics, read directly: before 1.24, GStreamer's v4l2src takes only 8 bits.
 * One thread at a time. */
#ifndef MEDIA_CAPTURE_SENSOR_H
#define MEDIA_CAPTURE_SENSOR_H

#include "media/picture.h"

#include <gio/gio.h>

typedef struct sensor sensor;

/* The caller owns the result, which streams in the format that the device is set to. NULL with `error` unset if that
 * format is not Bayer. Borrows the gains of `bayer`. */
sensor *sensor_open(const char *path, const bayer_options *bayer, GError **error);
void sensor_close(sensor *dev); /* Its pictures stay valid. */

/* Waits for a picture, which the caller owns and which holds one of the driver's few buffers.
 * NULL at `until_ns` or on `stop`, and with `error` set if the device broke. */
picture *sensor_next(sensor *dev, abr_pipeline *gate, int64_t until_ns, GCancellable *stop, GError **error);

#endif
