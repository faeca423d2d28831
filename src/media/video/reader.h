/* The frames of a video in a file, in a pipe or at an HTTP URL. One thread at a time. */
#ifndef MEDIA_VIDEO_READER_H
#define MEDIA_VIDEO_READER_H

#include "media/picture.h"

#include <gio/gio.h>

typedef struct video_reader video_reader;

/* The caller owns the result. Borrows `stop`, which ends any wait, here or later. */
video_reader *video_reader_open(const char *location, bool is_url, int threads, GCancellable *stop, GError **error);
void video_reader_close(video_reader *video); /* Accepts NULL. Its pictures stay valid. */

/* 0 if unknown. */
int64_t video_reader_duration_ns(const video_reader *video);

/* The caller owns the result. NULL at the end, with `error` set unless that is the proper one.
 *
 * No frame is given that is damaged, or that is predicted from one that is. The next whole frame has `after_break`
 * set, and counts the lost ones in `missed`. Where the container has no index, their times tell how many. */
picture *video_reader_next(video_reader *video, abr_pipeline *gate, GError **error);

#endif
