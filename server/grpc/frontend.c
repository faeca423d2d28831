#include "server/grpc/frontend.h"

#include "server/grpc/connection.h"

#include <unistd.h>

/* The connection to close when there are too many: the oldest that never made a call, so that a flood does not evict
 * real clients; else the oldest that is idle, whose client will connect again; else the newest. */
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

static void on_listener_closed(uv_handle_t *listener)
{
    grpc_state_release(listener->data);
}

static void grpc_stop(frontend *base)
{
    grpc_state *self = (grpc_state *)base;
    uv_close((uv_handle_t *)&self->listener, on_listener_closed);
    for (const GList *at = self->connections.head, *next; at; at = next) {
        next = at->next;
        connection_drain(at->data);
    }
}

static void grpc_abort(frontend *base)
{
    const grpc_state *self = (grpc_state *)base;
    while (self->connections.head)
        connection_close(self->connections.head->data);
}

static void grpc_destroy(frontend *base)
{
    g_free(base);
}

static void free_unstarted(uv_handle_t *listener)
{
    g_free(listener->data);
}

frontend *grpc_start(int listener, const frontend_options *options, GError **error)
{
    grpc_state *self = g_new0(grpc_state, 1);
    self->base = (frontend){ grpc_stop, grpc_abort, grpc_destroy };
    self->options = *options;
    self->references = 1;
    uv_tcp_init(options->loop, &self->listener);
    self->listener.data = self;
    int result = uv_tcp_open(&self->listener, listener);
    if (result != 0)
        close(listener);
    else
        result = uv_listen((uv_stream_t *)&self->listener, SOMAXCONN, on_connection);
    if (result == 0)
        return &self->base;
    status_fail(error, STATUS_INTERNAL, "cannot listen for gRPC: %s", uv_strerror(result));
    uv_close((uv_handle_t *)&self->listener, free_unstarted);
    return NULL;
}
