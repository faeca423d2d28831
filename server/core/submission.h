/* Submits a validated request to the engine. */
#ifndef SERVER_CORE_SUBMISSION_H
#define SERVER_CORE_SUBMISSION_H

#include "server/core/validation.h"

/* The caller owns the result, which is equal for requests that share a plan. NULL for a picture. */
GBytes *request_shapes(const validated_request *self);

/* Whether it can be submitted without reading shared memory, aligning or decoding. */
bool request_is_prepared(const validated_request *self);

/* These read, align or decode the inputs, and submit them, after a reset if `resets` is set. They are slow unless the
 * request is prepared and its shapes are planned. They return the ticket, or 0. */
uint64_t request_submit_tensors(validated_request *self, abr_stream *stream, bool resets, void *user, GError **error);
uint64_t request_submit_picture(validated_request *self, abr_pipeline *pipeline, bool resets, void *user,
                                GError **error);

#endif
