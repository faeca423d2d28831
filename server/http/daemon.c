#include "server/http/daemon.h"

#include "util/failure.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#define POOL_BYTES ((size_t)256 << 10) /* For a connection's headers, and the pieces in which its bodies arrive. */
#define SLOWEST_BYTES_PER_MS 64
#define KEPT_ALIVE_STALLS 10 /* The keep-alive timeout, in stall timeouts. */
#define SPARE_CONNECTIONS 16 /* For new connections, while the evicted ones close. */
#define RUNS_PER_TURN 16     /* Each reads one piece from each connection. */
#define TIMER_MS 1000u
#define NEVER UINT64_MAX

typedef struct {
    frontend base;
    http_port port;
    struct MHD_Daemon *mhd;
    int hangup_epoll; /* An epoll of the suspended connections, which libmicrohttpd does not watch. */
    uv_poll_t sockets, hangups;
    uv_idle_t rerun;
    uv_timer_t timer;
    GQueue idle, busy; /* Of connections. The one that has been idle longest is first. */
    GQueue dropped;
    bool stopping;
} http_daemon;

struct http_client {
    http_daemon *daemon;
    struct MHD_Connection *connection;
    int fd;
    GList link;
    GQueue *queue;
    uint64_t deadline_ms;
    void (*on_hangup)(void *context);
    void *context;
};

static uint64_t now_ms(const http_daemon *self)
{
    return uv_now(self->timer.loop);
}

static void place(http_client *client, GQueue *queue, uint64_t deadline_ms)
{
    if (client->queue == &client->daemon->dropped)
        return;
    if (client->queue)
        g_queue_unlink(client->queue, &client->link);
    g_queue_push_tail_link(queue, &client->link);
    client->queue = queue;
    client->deadline_ms = deadline_ms;
}

/* libmicrohttpd sees the shutdown as a hang-up, and closes the connection. */
static void drop(http_client *client)
{
    shutdown(client->fd, SHUT_RDWR);
    place(client, &client->daemon->dropped, NEVER);
}

static void drop_late(GQueue *queue, uint64_t time_ms)
{
    for (GList *link = queue->head, *next; link; link = next) {
        next = link->next;
        http_client *client = link->data;
        if (client->deadline_ms <= time_ms)
            drop(client);
    }
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode code)
{
    http_daemon *self = context;
    http_client *client = *slot;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        g_queue_unlink(client->queue, &client->link);
        g_free(client);
        return;
    }
    *slot = client = g_new(http_client, 1);
    const int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *client = (http_client){ .daemon = self, .connection = connection, .fd = fd, .link.data = client };
    if (self->idle.length + self->busy.length >= self->port.options.connections && self->idle.head)
        drop(self->idle.head->data);
    place(client, &self->idle, now_ms(self) + self->port.options.stall_ms);
}

static void finish(http_daemon *self)
{
    uv_close((uv_handle_t *)&self->sockets, NULL);
    uv_close((uv_handle_t *)&self->hangups, NULL);
    uv_close((uv_handle_t *)&self->rerun, NULL);
    uv_close((uv_handle_t *)&self->timer, NULL);
    self->port.options.stopped(self->port.options.context);
}

static void on_idle(uv_idle_t *handle);

static void run(http_daemon *self)
{
    bool more = true;
    for (int i = 0; more && i < RUNS_PER_TURN; i++) {
        MHD_run(self->mhd);
        MHD_UNSIGNED_LONG_LONG wait_ms;
        more = MHD_get_timeout(self->mhd, &wait_ms) == MHD_YES && wait_ms == 0;
    }
    if (more)
        uv_idle_start(&self->rerun, on_idle);
    else
        uv_idle_stop(&self->rerun);
    if (!self->stopping)
        return;
    drop_late(&self->idle, NEVER);
    if (self->busy.length + self->dropped.length == 0)
        finish(self);
}

static void on_idle(uv_idle_t *handle)
{
    run(handle->data);
}

static void on_sockets(uv_poll_t *handle, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
    run(handle->data);
}

static void on_hangups(uv_poll_t *handle, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
    const http_daemon *self = handle->data;
    for (struct epoll_event event; epoll_wait(self->hangup_epoll, &event, 1, 0) == 1;) {
        const http_client *client = event.data.ptr;
        client->on_hangup(client->context);
    }
}

static void on_timer(uv_timer_t *handle)
{
    http_daemon *self = handle->data;
    drop_late(&self->idle, now_ms(self));
    drop_late(&self->busy, now_ms(self));
    budget_trim(self->port.budget);
    run(self);
}

/* A path that was decoded whole would lose what follows a %00, and could not tell a name's %2F from a separator. */
static size_t keep_escapes(G_GNUC_UNUSED void *context, G_GNUC_UNUSED struct MHD_Connection *connection, char *text)
{
    return strlen(text);
}

static void daemon_stop(frontend *base)
{
    http_daemon *self = (http_daemon *)base;
    run(self); /* What has reached the machine counts as accepted. */
    close(MHD_quiesce_daemon(self->mhd));
    self->stopping = true;
    uv_idle_start(&self->rerun, on_idle);
}

static void daemon_abort(frontend *base)
{
    drop_late(&((http_daemon *)base)->idle, NEVER);
    drop_late(&((http_daemon *)base)->busy, NEVER);
}

static void daemon_destroy(frontend *base)
{
    http_daemon *self = (http_daemon *)base;
    if (self->mhd)
        MHD_stop_daemon(self->mhd);
    if (self->hangup_epoll >= 0)
        close(self->hangup_epoll);
    budget_free(self->port.budget);
    g_free(self);
}

frontend *daemon_start(int listener, const frontend_options *options, MHD_AccessHandlerCallback on_request,
                       MHD_RequestCompletedCallback on_completed, GError **error)
{
    http_daemon *self = g_new(http_daemon, 1);
    *self = (http_daemon){ .base = { daemon_stop, daemon_abort, daemon_destroy },
                           .port = { *options, budget_new(options->transit_bytes) },
                           .hangup_epoll = epoll_create1(EPOLL_CLOEXEC) };
    /* Connections inherit this, and so end when a client stops taking its response. */
    setsockopt(listener, IPPROTO_TCP, TCP_USER_TIMEOUT, &options->stall_ms, sizeof options->stall_ms);
    if (self->hangup_epoll >= 0)
        self->mhd = MHD_start_daemon(
            MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, &self->port, MHD_OPTION_LISTEN_SOCKET,
            listener, MHD_OPTION_CONNECTION_LIMIT, options->connections + SPARE_CONNECTIONS,
            MHD_OPTION_CONNECTION_MEMORY_LIMIT, POOL_BYTES, MHD_OPTION_NOTIFY_CONNECTION, on_connection, self,
            MHD_OPTION_NOTIFY_COMPLETED, on_completed, &self->port, MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
            MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_END);
    else
        close(listener);
    if (!self->mhd) {
        fail(error, "the HTTP server did not start: %s", g_strerror(errno));
        daemon_destroy(&self->base);
        return NULL;
    }
    uv_poll_init(options->loop, &self->sockets, MHD_get_daemon_info(self->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_poll_init(options->loop, &self->hangups, self->hangup_epoll);
    uv_idle_init(options->loop, &self->rerun);
    uv_timer_init(options->loop, &self->timer);
    self->sockets.data = self->hangups.data = self->rerun.data = self->timer.data = self;
    uv_poll_start(&self->sockets, UV_READABLE, on_sockets);
    uv_poll_start(&self->hangups, UV_READABLE, on_hangups);
    uv_timer_start(&self->timer, on_timer, 0, MIN(TIMER_MS, options->stall_ms / 2 + 1));
    return &self->base;
}

http_client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void client_begin_request(http_client *client)
{
    place(client, &client->daemon->busy, now_ms(client->daemon) + client->daemon->port.options.stall_ms);
}

void client_count_bytes(http_client *client, size_t bytes)
{
    const uint64_t latest_ms = now_ms(client->daemon) + client->daemon->port.options.stall_ms;
    place(client, &client->daemon->busy, MIN(client->deadline_ms + bytes / SLOWEST_BYTES_PER_MS, latest_ms));
}

bool client_respond(http_client *client, unsigned status, struct MHD_Response *response, size_t bytes)
{
    http_daemon *self = client->daemon;
    place(client, &self->busy, now_ms(self) + self->port.options.stall_ms + bytes / SLOWEST_BYTES_PER_MS);
    if (self->stopping)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    return MHD_queue_response(client->connection, status, response) == MHD_YES;
}

void client_end_request(http_client *client)
{
    http_daemon *self = client->daemon;
    place(client, &self->idle, now_ms(self) + (uint64_t)self->port.options.stall_ms * KEPT_ALIVE_STALLS);
}

void client_suspend(http_client *client, void (*on_hangup)(void *context), void *context)
{
    MHD_suspend_connection(client->connection);
    place(client, &client->daemon->busy, NEVER);
    client->on_hangup = on_hangup;
    client->context = context;
    struct epoll_event event = { .events = EPOLLRDHUP | EPOLLONESHOT, .data.ptr = client };
    epoll_ctl(client->daemon->hangup_epoll, EPOLL_CTL_ADD, client->fd, &event);
}

void client_resume(http_client *client)
{
    epoll_ctl(client->daemon->hangup_epoll, EPOLL_CTL_DEL, client->fd, NULL);
    MHD_resume_connection(client->connection);
    uv_idle_start(&client->daemon->rerun, on_idle);
}
