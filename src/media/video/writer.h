/* Writes pictures to a video, in the format that its extension names. If the process is killed or the disk fills, the
 * file still plays, and lacks about its last second. One thread at a time. */
#ifndef MEDIA_VIDEO_WRITER_H
#define MEDIA_VIDEO_WRITER_H

#include "media/surface.h"
#include "util/output.h"

#define VIDEO_MARK OUTPUT_MARK("video")

typedef struct video_writer video_writer;

bool video_is_writable(const char *path);

/* The caller owns the result. Later pictures are scaled to the size of `first`, which this does not write. `rate_hz` is
 * 0 if it is unknown, and `steady` says that the frames keep to it. */
video_writer *video_writer_open(const char *path, cairo_surface_t *first, double rate_hz, bool steady, GError **error);

/* The first frame is at 0, and the others keep their distance from it. One whose time is not later than the last
 * follows it by a period. */
bool video_writer_add(video_writer *video, cairo_surface_t *surface, int64_t pts_ns, GError **error);

/* Completes the file, and frees `video` whether that succeeds or not. */
bool video_writer_finish(video_writer *video, GError **error);

#endif
