/* libmicrohttpd on a libuv loop, with what it lacks: deadlines that a trickle of bytes does not put off, room for new
 * clients in a flood, and word of a client that leaves while it waits. */
#ifndef SERVER_HTTP_DAEMON_H
#define SERVER_HTTP_DAEMON_H

#include <glib.h>
#include <microhttpd.h>
#include <stdbool.h>
#include <uv.h>

typedef struct http_daemon http_daemon;
typedef struct http_client http_client; /* A connection. */

typedef struct {
    unsigned stall_ms, connections;
    MHD_AccessHandlerCallback advance; /* Its URL is still percent-encoded. */
    MHD_RequestCompletedCallback end;
    void (*sweep)(void *context); /* About once a second. */
    void *context;
} daemon_options;

/* As their namesakes in front.h. */
http_daemon *daemon_start(uv_loop_t *loop, int listener, const daemon_options *options, GError **error);
void daemon_stop(http_daemon *self, void (*stopped)(void *context), void *context);
void daemon_abort(http_daemon *self);
void daemon_free(http_daemon *self);

http_client *client_of(struct MHD_Connection *connection);

/* The stages of a request, which set how long the peer has. */
void client_begin_request(http_client *client);
void client_count_bytes(http_client *client, size_t bytes);
bool client_respond(http_client *client, unsigned status, struct MHD_Response *response, size_t bytes);
void client_end_request(http_client *client);

/* From within `advance`, which is then not called until the resumption. Meanwhile `on_hangup` may be called, once. */
void client_suspend(http_client *client, void (*on_hangup)(void *context), void *context);
void client_resume(http_client *client);

#endif
