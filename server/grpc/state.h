/* What the front's connections and calls have in common. */
#ifndef SERVER_GRPC_STATE_H
#define SERVER_GRPC_STATE_H

#include "server/grpc/frontend.h"

typedef struct grpc_state grpc_state;
struct grpc_state {
    uv_loop_t *loop;
    service *core;
    grpc_options options; /* With the defaults filled in. */
    size_t held_bytes;    /* Of all requests and replies in flight. */
    size_t max_held_bytes;
    size_t calls, requests;               /* Even those whose client has gone. */
    GQueue connections;                   /* Open ones, oldest first. */
    size_t closing;                       /* Connections and other handles that libuv has yet to let go of. */
    void (*on_release)(grpc_state *self); /* One of those counts has fallen. */
    char read_buffer[256 << 10];          /* One will do, since all that is read is used up at once. */
};

#endif
