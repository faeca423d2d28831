/* A live camera's pictures, across as many connections as it takes. One thread at a time. */
#ifndef CLI_LIVE_FEED_H
#define CLI_LIVE_FEED_H

#include "../options.h"
#include "media/capture/decoder.h"

typedef struct feed feed;

/* The caller owns the result. Takes `first`, which is NULL or was opened from `recipe`. Copies both structs, but
 * borrows the recipe's gains. Does not touch the camera. */
feed *feed_create(const decoder_recipe *recipe, const patience_options *limits, decoder *first);
void feed_destroy(feed *live); /* Accepts NULL. */

/* Waits for a picture, which the caller owns. NULL at the end or on `stop`, and with `error` set for each fault. After
 * an outage (see failure.h) the next call connects again; any other error is the end. */
picture *feed_next(feed *live, GCancellable *stop, GError **error);

#endif
