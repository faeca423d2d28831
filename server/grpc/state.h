/* What the gRPC frontend's connections, calls and requests share. */
#ifndef SERVER_GRPC_STATE_H
#define SERVER_GRPC_STATE_H

#include "server/core/frontend.h"

#define MAX_HELD_BYTES ((size_t)4 * LIMIT_BODY_BYTES)

typedef struct {
    frontend base;
    frontend_options options;
    uv_tcp_t listener;
    GQueue connections; /* The open ones, oldest first. */
    size_t held_bytes;  /* Of all requests and responses in flight. */
    size_t calls;       /* Even those whose client has gone. */
    size_t references;  /* One for the listener, and one for each connection, call and request until it is freed. */
    char read_buffer[256 << 10]; /* Shared by all connections, since each read is consumed at once. */
} grpc_state;

static inline void grpc_state_release(grpc_state *self)
{
    if (--self->references == 0)
        self->options.stopped(self->options.context);
}

#endif
