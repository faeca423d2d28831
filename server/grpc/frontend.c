#include "server/grpc/frontend.h"

#include "server/grpc/connection.h"

#include <unistd.h>

#define HELD_MESSAGES 4                   /* All that is in flight may add up to so many of the largest message, */
#define MIN_HELD_BYTES ((size_t)16 << 20) /* or to this. */

struct grpc_frontend {
    grpc_state server; /* First, so that each leads to the other. */
    uv_tcp_t listener;
    void (*stopped)(void *context);
    void *context;
};

static void on_release(grpc_state *server)
{
    grpc_frontend *self = (grpc_frontend *)server;
    if (self->stopped && server->connections.length + server->closing + server->calls + server->requests == 0)
        g_steal_pointer (&self->stopped)(self->context);
}

/* The oldest that never made a call, so that a flood does not cost real clients theirs; else the oldest that is idle,
 * whose client will connect again when it needs to; else the newest. */
static grpc_connection *choose_eviction(const GQueue *connections)
{
    grpc_connection *idle = NULL;
    for (const GList *at = connections->head; at != connections->tail; at = at->next) {
        if (!connection_was_used(at->data))
            return at->data;
        if (!idle && connection_is_idle(at->data))
            idle = at->data;
    }
    return idle ? idle : connections->tail->data;
}

static void on_connection(uv_stream_t *listener, int status)
{
    grpc_state *server = listener->data;
    if (status < 0)
        return;
    connection_accept(server, listener);
    if (server->connections.length > server->options.connections)
        connection_close(choose_eviction(&server->connections));
}

static void free_unstarted(uv_handle_t *listener)
{
    g_free(listener->data);
}

grpc_frontend *grpc_start(uv_loop_t *loop, service *core, int listener, const grpc_options *options, GError **error)
{
    grpc_frontend *self = g_new0(grpc_frontend, 1);
    grpc_state *server = &self->server;
    server->loop = loop;
    server->core = core;
    server->on_release = on_release;
    server->options = (grpc_options){
        .message_bytes = options->message_bytes ? MIN(options->message_bytes, INT32_MAX) : LIMIT_BODY_BYTES,
        .stall_ms = options->stall_ms ? options->stall_ms : LIMIT_STALL_MS,
        .connections = options->connections ? options->connections : LIMIT_CONNECTIONS,
    };
    server->max_held_bytes = MAX(HELD_MESSAGES * server->options.message_bytes, MIN_HELD_BYTES);

    uv_tcp_init(loop, &self->listener);
    self->listener.data = self;
    int result = uv_tcp_open(&self->listener, listener);
    if (result != 0)
        close(listener);
    else
        result = uv_listen((uv_stream_t *)&self->listener, SOMAXCONN, on_connection);
    if (result == 0)
        return self;
    status_fail(error, STATUS_INTERNAL, "cannot listen for gRPC: %s", uv_strerror(result));
    uv_close((uv_handle_t *)&self->listener, free_unstarted);
    return NULL;
}

static void on_listener_closed(uv_handle_t *listener)
{
    grpc_state *server = listener->data;
    server->closing--;
    on_release(server);
}

void grpc_stop(grpc_frontend *self, void (*stopped)(void *context), void *context)
{
    self->stopped = stopped;
    self->context = context;
    self->server.closing++;
    uv_close((uv_handle_t *)&self->listener, on_listener_closed);
    for (const GList *at = self->server.connections.head, *next; at; at = next) {
        next = at->next;
        connection_drain(at->data);
    }
}

void grpc_abort(grpc_frontend *self)
{
    while (self->server.connections.head)
        connection_close(self->server.connections.head->data);
}

void grpc_free(grpc_frontend *self)
{
    g_free(self);
}
