/* The HTTP front: Triton's routes, or the metrics port. All of it happens on the loop's thread. */
#ifndef SERVER_HTTP_FRONTEND_H
#define SERVER_HTTP_FRONTEND_H

#include "server/core/service.h"

typedef struct http_frontend http_frontend;

typedef struct {
    bool metrics;         /* It serves /metrics, and nothing else. */
    size_t body_bytes;    /* Of one request, after inflation too. */
    size_t transit_bytes; /* Of all requests and replies together. */
    unsigned stall_ms, connections;
} http_options;

/* Takes `listener`, even on failure. Borrows `core` until `stopped` is called. */
http_frontend *http_start(uv_loop_t *loop, service *core, int listener, const http_options *options, GError **error);

/* Call it once. Stops listening, and calls `stopped` when every request that has begun is answered, never before this
 * has returned. */
void http_stop(http_frontend *self, void (*stopped)(void *context), void *context);

/* Closes every connection, for a stop that has run out of time. */
void http_abort(http_frontend *self);

/* After the loop has ended. Accepts NULL. */
void http_free(http_frontend *self);

#endif
