/* What the HTTP and gRPC frontends have in common. All of it happens on the loop's thread. */
#ifndef SERVER_CORE_FRONTEND_H
#define SERVER_CORE_FRONTEND_H

#include "server/core/service.h"

typedef struct {
    uv_loop_t *loop;
    service *core; /* Borrowed until the frontend has stopped. */
    unsigned stall_ms, connections;
    void (*stopped)(void *context);
    void *context;

    /* Only HTTP has these. */
    size_t body_bytes;    /* Of one request, after inflation too. */
    size_t transit_bytes; /* Of all requests and responses together. */
    bool metrics;         /* It serves /metrics, and nothing else. */
} frontend_options;

/* The first member of each frontend's state. */
typedef struct frontend frontend;
struct frontend {
    /* Call it once. Stops listening. When every accepted request has been answered, the frontend closes its handles and
     * calls `stopped`, never before this has returned. */
    void (*stop)(frontend *self);
    /* Closes every connection, for a stop that has run out of time. `stopped` still follows. */
    void (*abort)(frontend *self);
    /* After the loop has ended. */
    void (*destroy)(frontend *self);
};

/* The caller owns the result. Takes `listener`, a bound TCP socket, even on failure. */
typedef frontend *frontend_start_fn(int listener, const frontend_options *options, GError **error);

#endif
