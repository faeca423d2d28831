#include "server/server.h"

#include "server/grpc/frontend.h"
#include "server/http/frontend.h"
#include "util/failure.h"
#include "util/listener.h"

#define METRICS_CONNECTIONS 64
#define METRICS_BYTES (16u << 20)

typedef struct {
    const server_options *options;
    uv_loop_t loop;
    uv_signal_t signals[2];
    uv_timer_t exit_timer;
    service *core;
    http_frontend *http, *metrics;
    grpc_frontend *grpc;
    int open_frontends; /* Of those that take requests for models. */
    bool stopping;
    GError *failure; /* The first. */
} server;

static void on_drained(void *context);

static void on_service_drained(G_GNUC_UNUSED const GError *error, void *context)
{
    server *self = context;
    if (self->metrics)
        http_stop(self->metrics, on_drained, self);
    else
        on_drained(self);
}

static void on_drained(void *context)
{
    server *self = context;
    uv_close((uv_handle_t *)&self->exit_timer, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(self->signals); i++)
        uv_close((uv_handle_t *)&self->signals[i], NULL);
}

/* The service outlasts the fronts, so that a request whose body is still arriving is answered too. */
static void on_frontend_stopped(void *context)
{
    server *self = context;
    if (--self->open_frontends == 0)
        service_drain(self->core, on_service_drained, self);
}

static void abort_requests(uv_timer_t *timer)
{
    server *self = timer->data;
    if (!self->failure && self->open_frontends > 0)
        fail(&self->failure, "stopped before every request was answered");
    service_cancel_all(self->core);
    if (self->http)
        http_abort(self->http);
    if (self->grpc)
        grpc_abort(self->grpc);
    if (self->metrics)
        http_abort(self->metrics);
}

static void stop(server *self)
{
    if (self->stopping)
        return;
    self->stopping = true;
    uv_timer_start(&self->exit_timer, abort_requests, (uint64_t)(self->options->exit_seconds * 1000), 0);
    self->open_frontends = 1 + (self->http != NULL) + (self->grpc != NULL);
    if (self->http)
        http_stop(self->http, on_frontend_stopped, self);
    if (self->grpc)
        grpc_stop(self->grpc, on_frontend_stopped, self);
    on_frontend_stopped(self);
}

static void on_signal(uv_signal_t *handle, G_GNUC_UNUSED int number)
{
    server *self = handle->data;
    if (self->stopping) {
        abort_requests(&self->exit_timer);
        return;
    }
    g_message("stopping: accepted requests have %g s to finish", self->options->exit_seconds);
    stop(self);
}

static void on_started(const GError *error, void *context)
{
    server *self = context;
    if (self->stopping)
        return;
    if (error) {
        fail(&self->failure, "%s", error->message);
        stop(self);
    } else {
        g_message("started");
    }
}

static int open_port(const char *what, const server_port *port, GError **error)
{
    const int listener = listener_open(what, port->address ? port->address : "127.0.0.1", port->port, error);
    if (listener >= 0) {
        g_autofree char *address = listener_address(listener);
        g_message("listening for %s on %s", what, address);
    }
    return listener;
}

static bool start_http(server *self, const server_port *port, const http_options *options, http_frontend **frontend)
{
    if (!port->allowed)
        return true;
    const int listener = open_port(options->metrics ? "metrics" : "HTTP", port, &self->failure);
    return listener >= 0 && (*frontend = http_start(&self->loop, self->core, listener, options, &self->failure));
}

static bool start_grpc(server *self)
{
    const server_options *options = self->options;
    if (!options->grpc.allowed)
        return true;
    const grpc_options grpc = { .stall_ms = options->stall_ms, .connections = options->connections };
    const int listener = open_port("gRPC", &options->grpc, &self->failure);
    return listener >= 0 && (self->grpc = grpc_start(&self->loop, self->core, listener, &grpc, &self->failure));
}

static bool start_frontends(server *self)
{
    const server_options *options = self->options;
    const http_options http = { false, options->body_bytes, options->transit_bytes, options->stall_ms,
                                options->connections };
    const http_options metrics = { true, 0, METRICS_BYTES, options->stall_ms, METRICS_CONNECTIONS };
    return start_http(self, &options->http, &http, &self->http) && start_grpc(self) &&
           start_http(self, &options->metrics, &metrics, &self->metrics);
}

static void watch_signals(server *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(self->signals); i++) {
        uv_signal_init(&self->loop, &self->signals[i]);
        self->signals[i].data = self;
        uv_signal_start(&self->signals[i], on_signal, i ? SIGINT : SIGTERM);
    }
    uv_timer_init(&self->loop, &self->exit_timer);
    self->exit_timer.data = self;
}

bool server_run(const server_options *options, GError **error)
{
    allow_descriptors(); /* Or the connections could leave none to load a model with. */
    server self = { .options = options };
    const int cause = uv_loop_init(&self.loop);
    if (cause)
        return fail(error, "cannot start the server's loop: %s", uv_strerror(cause));
    watch_signals(&self);
    self.core = service_new(&self.loop, &options->service, on_started, &self, &self.failure);
    if (self.core) {
        if (!start_frontends(&self))
            stop(&self);
    } else {
        on_drained(&self);
    }
    uv_run(&self.loop, UV_RUN_DEFAULT);

    http_free(self.http);
    http_free(self.metrics);
    grpc_free(self.grpc);
    service_free(self.core);
    uv_loop_close(&self.loop);
    if (self.failure)
        g_propagate_error(error, self.failure);
    return !self.failure;
}
