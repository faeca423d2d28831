/* libmicrohttpd on a libuv loop. This adds deadlines that a trickle of bytes cannot extend, eviction of idle
 * connections when there are too many, and detection of a client that hangs up while its request runs. */
#ifndef SERVER_HTTP_DAEMON_H
#define SERVER_HTTP_DAEMON_H

#include "server/core/frontend.h"
#include "server/http/buffer.h"

#include <microhttpd.h>

typedef struct http_client http_client; /* A connection. */

/* What the requests to one port share. */
typedef struct {
    frontend_options options;
    budget *budget;
} http_port;

/* As a frontend_start_fn. The context of both callbacks is the http_port, and a URL is still percent-encoded. */
frontend *daemon_start(int listener, const frontend_options *options, MHD_AccessHandlerCallback on_request,
                       MHD_RequestCompletedCallback on_completed, GError **error);

http_client *client_of(struct MHD_Connection *connection);

/* The stages of a request. Each sets the connection's deadline. */
void client_begin_request(http_client *client);
void client_count_bytes(http_client *client, size_t bytes);
bool client_respond(http_client *client, unsigned status, struct MHD_Response *response, size_t bytes);
void client_end_request(http_client *client);

/* Call it from the request callback, which is then not called until client_resume(). Meanwhile `on_hangup` may be
 * called, once. */
void client_suspend(http_client *client, void (*on_hangup)(void *context), void *context);
void client_resume(http_client *client);

#endif
