#include "server.h"

#include "util/listener.h"

#include <microhttpd.h>
#include <string.h>

#define MOST_CLIENTS 64u
#define SILENCE_LIMIT_S 10u

struct metrics_server {
    struct MHD_Daemon *daemon;
    metrics_page_fn *write_page;
    void *context;
};

static enum MHD_Result answer(void *data, struct MHD_Connection *connection, const char *url, const char *method,
                              G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *body,
                              G_GNUC_UNUSED size_t *body_size, G_GNUC_UNUSED void **request)
{
    const metrics_server *server = data;
    g_autoptr(GString) page = g_string_new(NULL);
    unsigned status = MHD_HTTP_OK;
    if (!g_str_equal(url, "/metrics"))
        status = MHD_HTTP_NOT_FOUND;
    else if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
        status = MHD_HTTP_METHOD_NOT_ALLOWED;
    if (status == MHD_HTTP_OK)
        server->write_page(page, server->context);
    else
        g_string_append(page, "Only GET /metrics is served here.\n");

    struct MHD_Response *response = MHD_create_response_from_buffer(page->len, page->str, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    const enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

/* libmicrohttpd could open the socket, but would not say why it failed. Returns the socket, or -1. */
static int listen_on(const options *opts, GError **error)
{
    const char *address = opts->metrics, *colon = strrchr(address, ':');
    guint64 port;
    if (colon == address || !g_ascii_string_to_unsigned(colon ? colon + 1 : address, 10, 0, G_MAXUINT16, &port, NULL)) {
        fail_usage(error, "--metrics takes [HOST:]PORT, with a port from 0 to 65535, not '%s'", address);
        return -1;
    }
    g_autofree char *host = colon ? g_strndup(address, colon - address) : g_strdup("127.0.0.1");
    const int fd = listener_open("metrics", host, (int)port, error);
    if (fd >= 0 && port == 0) {
        g_autofree char *chosen = listener_address(fd);
        options_log(opts, "metrics are at http://%s/metrics", chosen);
    }
    return fd;
}

metrics_server *metrics_server_create(const options *opts, metrics_page_fn *write_page, void *context, GError **error)
{
    const int fd = listen_on(opts, error);
    if (fd < 0)
        return NULL;
    metrics_server *server = g_new(metrics_server, 1);
    *server = (metrics_server){ .write_page = write_page, .context = context };
    server->daemon = MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, server,
                                      MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MOST_CLIENTS,
                                      MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_LIMIT_S, MHD_OPTION_END);
    if (!server->daemon) {
        fail(error, "cannot serve metrics on %s: the server did not start", opts->metrics);
        g_free(server);
        return NULL;
    }
    return server;
}

void metrics_server_destroy(metrics_server *server)
{
    if (!server)
        return;
    MHD_stop_daemon(server->daemon);
    g_free(server);
}
