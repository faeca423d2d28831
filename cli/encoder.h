/* Writes pictures to an image or a video file, in the format that its extension names. One thread at a time. */
#ifndef CLI_ENCODER_H
#define CLI_ENCODER_H

#include "media/picture.h"

typedef struct encoder encoder;

typedef enum { ENCODE_NOTHING, ENCODE_IMAGE, ENCODE_VIDEO } encoder_kind;

encoder_kind encoder_kind_of(const char *path);

/* The caller owns the result. Later pictures are scaled to the size of `first`, which this does not write.
 * `rate_hz` is 0 if it is unknown. */
encoder *encoder_open(const char *path, cairo_surface_t *first, double rate_hz, GError **error);

/* The surface must not change afterwards. */
bool encoder_write(encoder *enc, cairo_surface_t *surface, int64_t pts_ns, GError **error);

/* Completes the file, and frees `enc` whether that succeeds or not. */
bool encoder_finish(encoder *enc, GError **error);

/* All three, for one picture. */
bool encoder_write_image(const char *path, cairo_surface_t *surface, GError **error);

#endif
