/* The bytes of a file, a pipe or an HTTP URL, for libavformat. It is given no name, so it can open nothing else. */
#ifndef MEDIA_VIDEO_INPUT_H
#define MEDIA_VIDEO_INPUT_H

#include "media/libav.h"

#include <gio/gio.h>

/* The caller owns the result. Borrows `stop`, which ends any wait. */
AVIOContext *input_open(const char *location, bool is_url, GCancellable *stop, GError **error);
void input_close(AVIOContext *bytes); /* Accepts NULL. */

#endif
