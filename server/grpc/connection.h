/* One client's HTTP/2 connection: nghttp2 between a socket and the calls. It frees itself once closed. */
#ifndef SERVER_GRPC_CONNECTION_H
#define SERVER_GRPC_CONNECTION_H

#include "server/grpc/state.h"

typedef struct grpc_connection grpc_connection;

/* Accepts the connection that waits at `listener`, and adds it to the shared list, which it leaves when it closes. */
void connection_accept(grpc_state *server, uv_stream_t *listener);

/* Sends GOAWAY, and closes once the open calls have ended. */
void connection_drain(grpc_connection *self);

/* At once, cancelling its calls. */
void connection_close(grpc_connection *self);

/* Whether it has no call open and nothing left to send; and whether it has ever had a call. */
bool connection_is_idle(const grpc_connection *self);
bool connection_was_used(const grpc_connection *self);

#endif
