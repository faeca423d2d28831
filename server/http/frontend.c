#include "server/http/frontend.h"

#include "server/http/handler.h"

struct http_frontend {
    http_site site;
    http_daemon *daemon;
};

static void on_timer(void *context)
{
    const http_site *site = context;
    budget_trim(site->budget);
}

http_frontend *http_start(uv_loop_t *loop, service *core, int listener, const http_options *options, GError **error)
{
    http_frontend *self = g_new(http_frontend, 1);
    self->site = (http_site){ loop, core, budget_new(options->transit_bytes), options->body_bytes, options->metrics };
    const daemon_options daemon = { options->stall_ms, options->connections, on_request, on_request_completed,
                                    on_timer,          &self->site };
    self->daemon = daemon_start(loop, listener, &daemon, error);
    if (!self->daemon)
        g_clear_pointer(&self, http_free);
    return self;
}

void http_stop(http_frontend *self, void (*stopped)(void *context), void *context)
{
    daemon_stop(self->daemon, stopped, context);
}

void http_abort(http_frontend *self)
{
    daemon_abort(self->daemon);
}

void http_free(http_frontend *self)
{
    if (!self)
        return;
    daemon_free(self->daemon);
    budget_free(self->site.budget);
    g_free(self);
}
