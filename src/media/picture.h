/* One decoded, upright picture, in a form that the library takes. Reference-counted, and safe from any thread. */
#ifndef MEDIA_PICTURE_H
#define MEDIA_PICTURE_H

#include "media/bayer.h"
#include "media/surface.h"

#include <abreast/media.h>
#include <abreast/pipeline.h>

typedef struct abr_image {
    GstVideoFrame video; /* Mapped. A Bayer mosaic passes for grey. */
    abr_frame frame;     /* The same pixels, with no release callback. */
    int64_t pts_ns;      /* 0 if the source gives no time. */
    double rate_hz;      /* The source's frame rate; 0 if it gives none. */
    int64_t capture_ns;  /* A live source's time of capture, on the clock of abr_now_ns(); 0 if it gives none. */
    int64_t missed;      /* The frames that its device is known to have lost just before it. */
    int64_t asked_ns, decoded_ns; /* When its camera asked for it, and got it. Both 0 if it was preloaded. */
    int64_t index;                /* Its place in its source. */
    const char *file;             /* A still image's path, borrowed from its source; otherwise NULL. */
    GstBuffer *shared;            /* Borrowed: the source's buffer, while that holds its pixels. Otherwise NULL. */
    bool after_break;             /* It does not follow on from the picture before. */
    abr_frame_fate fate;          /* One that is skipped has only its times. */
} picture;

/* The buffer's place in its stream, whatever the timestamps start from; 0 if it has none. `segment` may be NULL. */
int64_t stream_time_ns(const GstSegment *segment, const GstBuffer *buffer);

/* Shares the sample's pixels, unless they must be converted or turned. */
picture *picture_create(GstSample *sample, GstVideoOrientationMethod orientation, const bayer_options *bayer,
                        GError **error);
/* The same, for a buffer in memory of our own that is laid out as `info` says. It has no times. */
picture *picture_from_buffer(GstBuffer *buffer, GstVideoInfo *info, GstVideoOrientationMethod orientation,
                             GError **error);
/* Asks `pipeline`, which may be NULL, about the frame of that time. The caller owns the result, which has no pixels,
 * and is NULL unless the frame is skipped. */
picture *picture_if_skipped(abr_pipeline *pipeline, int64_t pts_ns, abr_frame_fate *fate);

picture *picture_from_surface(cairo_surface_t *surface); /* Shares its pixels. */
picture *picture_ref(picture *pic);
void picture_unref(picture *pic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(picture, picture_unref)

/* Gives the decoder its buffer back, and keeps a copy, which is pinned if it can be. Returns the bytes held. For a
 * picture not yet shared. */
size_t picture_detach(picture *pic);

/* The caller owns the result, a copy to draw on. */
cairo_surface_t *picture_to_surface(const picture *pic, GError **error);

/* The caller owns the result, which shares the surface's pixels. They are laid out as `info` then says. */
GstBuffer *surface_to_buffer(cairo_surface_t *surface, GstVideoInfo *info);

#endif
