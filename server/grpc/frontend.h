/* The gRPC front: Triton's GRPCInferenceService and grpc.health.v1, over HTTP/2 without TLS. All of it happens on the
 * loop's thread. The process must ignore SIGPIPE. */
#ifndef SERVER_GRPC_FRONTEND_H
#define SERVER_GRPC_FRONTEND_H

#include "server/core/service.h"

typedef struct grpc_frontend grpc_frontend;

typedef struct {
    size_t message_bytes; /* Of one request, after inflation too; 0 for LIMIT_BODY_BYTES. */
    unsigned stall_ms;    /* 0 for LIMIT_STALL_MS. */
    unsigned connections; /* 0 for LIMIT_CONNECTIONS. */
} grpc_options;

/* Takes `listener`, a bound TCP socket, even on failure. Borrows `core` until `stopped` is called. */
grpc_frontend *grpc_start(uv_loop_t *loop, service *core, int listener, const grpc_options *options, GError **error);

/* Call it once. Stops listening and sends GOAWAY. When the accepted calls have been answered, and every handle on the
 * loop is closed, it calls `stopped`, never before this has returned. */
void grpc_stop(grpc_frontend *self, void (*stopped)(void *context), void *context);

/* Closes every connection, for a stop that has run out of time. `stopped` still follows, unless it has been called. */
void grpc_abort(grpc_frontend *self);

/* After `stopped`. Accepts NULL. */
void grpc_free(grpc_frontend *self);

#endif
