/* A live camera's pictures, across as many connections as it takes. One thread at a time. */
#ifndef SITE_LIVE_SOURCE_H
#define SITE_LIVE_SOURCE_H

#include "media/capture/decoder.h"
#include "pipeline/options.h"

typedef struct live_source live_source;

/* The caller owns the result. Takes `first`, which is NULL or was opened with `how`. Copies both structs, but
 * borrows the Bayer gains. Does not touch the camera. */
live_source *live_source_create(const decoder_options *how, const reconnect_options *limits, decoder *first);
void live_source_destroy(live_source *live); /* Accepts NULL. */

/* Waits for a picture, which the caller owns. NULL at the end or on `stop`, and with `error` set for each fault. After
 * an outage (see failure.h) the next call connects again; any other error is the end. */
picture *live_source_next(live_source *live, abr_pipeline *gate, GCancellable *stop, GError **error);

#endif
