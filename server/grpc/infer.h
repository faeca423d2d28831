/* Between the messages of inference and the service's requests and responses. Safe from any thread. */
#ifndef SERVER_GRPC_INFER_H
#define SERVER_GRPC_INFER_H

#include "server/common/request.h"
#include "server/grpc/decoder.h"

typedef struct {
    infer_request request;
    const char *id;
    GPtrArray *owned;
} grpc_inference;

/* Borrows `source`, a decoded ModelInferRequest, whose typed contents it may rewrite. Even after a failure `id` is set,
 * and `self` must be cleared. */
bool grpc_inference_read(grpc_inference *self, message_decoder *source, GError **error);
void grpc_inference_clear(grpc_inference *self); /* Accepts a zeroed one. */

/* These return a message as an array of GBytes, which the caller owns. */

/* Takes `response`, and points into its tensors. A ModelStreamInferResponse if `streamed`; else a ModelInferResponse.
 */
GPtrArray *grpc_inference_response(infer_response *response, const char *id, bool streamed);

/* A ModelStreamInferResponse that tells of a failure. */
GPtrArray *grpc_inference_failure(const char *message, const char *id);

#endif
