/* The first frames of every source, decoded and held in memory. */
#ifndef CLI_EXPLAIN_FOOTAGE_H
#define CLI_EXPLAIN_FOOTAGE_H

#include "site/source.h"

typedef struct {
    char *name; /* Fit to be shown. */
    source *source;
    bool live;
    GPtrArray *pictures; /* At least one. */
    double age_ns;       /* The median time from a live picture's capture to its arrival; 0 if none is known. */
} clip;

typedef struct {
    clip *clips;
    int count;
    int shortest;     /* The fewest pictures that a clip has. */
    double decode_ns; /* The cores' time that a frame took to read and decode; 0 if no clip has a second one. */
} footage;

/* Fails if any source does. Borrows `opts`. Clear `f` afterwards, whether this succeeds or not.
 * If a source then hangs, this reports the failure itself and ends the process. */
bool footage_read(footage *f, const abr_cascade *cascade, GError **error);
void footage_clear(footage *f);

/* Borrowed. Cameras past the last clip begin again at the first, and so do frames past a clip's end. */
const picture *footage_picture(const footage *f, int camera, int frame);

#endif
