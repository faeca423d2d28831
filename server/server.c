#include "server/server.h"

#include "server/grpc/frontend.h"
#include "server/http/handler.h"
#include "util/failure.h"
#include "util/listener.h"

#define METRICS_CONNECTIONS 64
#define METRICS_BYTES (16u << 20)

enum { HTTP, GRPC, METRICS, FRONTENDS };

typedef struct {
    const server_options *options;
    uv_loop_t loop;
    uv_signal_t signals[2];
    uv_timer_t exit_timer;
    service *core;
    frontend *frontends[FRONTENDS]; /* NULL for a port that is off. */
    int open_frontends;             /* Of those before METRICS. */
    bool stopping;
    GError *failure; /* The first. */
} server;

static void on_drained(void *context)
{
    server *self = context;
    uv_close((uv_handle_t *)&self->exit_timer, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(self->signals); i++)
        uv_close((uv_handle_t *)&self->signals[i], NULL);
}

static void on_service_drained(G_GNUC_UNUSED const GError *error, void *context)
{
    server *self = context;
    if (self->frontends[METRICS])
        self->frontends[METRICS]->stop(self->frontends[METRICS]);
    else
        on_drained(self);
}

/* The service outlasts the frontends, so that a request whose body is still arriving is answered too. */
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
    for (int i = 0; i < FRONTENDS; i++)
        if (self->frontends[i])
            self->frontends[i]->abort(self->frontends[i]);
}

static void stop(server *self)
{
    if (self->stopping)
        return;
    self->stopping = true;
    uv_timer_start(&self->exit_timer, abort_requests, (uint64_t)(self->options->exit_seconds * 1000), 0);
    self->open_frontends = 1 + (self->frontends[HTTP] != NULL) + (self->frontends[GRPC] != NULL);
    for (int i = 0; i < METRICS; i++)
        if (self->frontends[i])
            self->frontends[i]->stop(self->frontends[i]);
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

static bool start_frontend(server *self, int which, const char *name, const server_port *port, frontend_start_fn *start)
{
    if (!port->allowed)
        return true;
    const int listener = listener_open(name, port->address ? port->address : "127.0.0.1", port->port, &self->failure);
    if (listener < 0)
        return false;
    g_autofree char *address = listener_address(listener);
    g_message("listening for %s on %s", name, address);
    const bool metrics = which == METRICS;
    const frontend_options options = { .loop = &self->loop,
                                       .core = self->core,
                                       .stall_ms = self->options->stall_ms,
                                       .connections = metrics ? METRICS_CONNECTIONS : self->options->connections,
                                       .stopped = metrics ? on_drained : on_frontend_stopped,
                                       .context = self,
                                       .body_bytes = metrics ? 0 : self->options->body_bytes,
                                       .transit_bytes = metrics ? METRICS_BYTES : self->options->transit_bytes,
                                       .metrics = metrics };
    return (self->frontends[which] = start(listener, &options, &self->failure));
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
    if (!self.core)
        on_drained(&self);
    else if (!start_frontend(&self, HTTP, "HTTP", &options->http, http_start) ||
             !start_frontend(&self, GRPC, "gRPC", &options->grpc, grpc_start) ||
             !start_frontend(&self, METRICS, "metrics", &options->metrics, http_start))
        stop(&self);
    uv_run(&self.loop, UV_RUN_DEFAULT);

    for (int i = 0; i < FRONTENDS; i++)
        if (self.frontends[i])
            self.frontends[i]->destroy(self.frontends[i]);
    service_free(self.core);
    uv_loop_close(&self.loop);
    if (self.failure)
        g_propagate_error(error, self.failure);
    return !self.failure;
}
