/* The first frames of every source, decoded and held in memory. */
#ifndef SITE_PLAN_PRELOAD_H
#define SITE_PLAN_PRELOAD_H

#include "site/source.h"

typedef struct {
    char *name; /* Fit to be shown. */
    source *source;
    bool live;
    GPtrArray *pictures; /* At least one. */
    double age_ns;       /* The median time from a live picture's capture to its arrival; 0 if none is known. */
} preloaded_source;

typedef struct {
    preloaded_source *sources;
    int count;
    int shortest;     /* The fewest pictures that a source has. */
    double decode_ns; /* The cores' time that a frame took to read and decode; 0 if no source has a second one. */
    bool stuck;       /* A source hangs, and its thread was left behind. */
} preload;

/* Fails if any source does. Borrows `cascade`. Clear `f` afterwards, whether this succeeds or not, unless it is
 * `stuck`: then it and the cascade must stay as they are, and the process must end by _exit(). */
bool preload_sources(preload *f, const abr_cascade *cascade, GError **error);
void preload_clear(preload *f);

/* Borrowed. Cameras past the last source begin again at the first, and so do frames past a source's end. */
const picture *preload_picture(const preload *f, int camera, int frame);

#endif
