/* Submits a validated request to the engine. */
#ifndef SERVER_CORE_SUBMISSION_H
#define SERVER_CORE_SUBMISSION_H

#include "server/core/validation.h"

/* The caller owns the result, which is equal for requests that share a plan. NULL for a picture. */
GBytes *request_shapes(const validated_request *self);

/* Whether it can be submitted without reading shared memory, aligning or decoding. */
bool request_is_prepared(const validated_request *self);

/* Reads, aligns or decodes the inputs, and submits them. Slow unless the request is prepared and its shapes are
 * planned. Returns the ticket, or 0. */
uint64_t request_submit(validated_request *self, abr_stream *stream, void *user, GError **error);

#endif
