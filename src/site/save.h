/* --save: which annotated pictures go into which files. */
#ifndef SITE_SAVE_H
#define SITE_SAVE_H

#include "source.h"

typedef struct saver saver;

/* The caller owns the result. `sources` has one for each camera, NULL where it did not open, and is only read here.
 * Borrows `opts`. Fails if any file to be written may not be replaced. */
saver *saver_create(const options *opts, source *const *sources, int count, GError **error);

/* One thread at a time for each camera. */
bool saver_add(saver *save, int camera, picture *pic, abr_detections *found, GError **error);

/* After a camera's last frame: completes its video, and lets go of its picture. It may be called again. */
bool saver_end_camera(saver *save, int camera, GError **error);

/* Completes every file, and frees `save` whether that succeeds or not. Accepts NULL. */
bool saver_finish(saver *save, GError **error);

#endif
