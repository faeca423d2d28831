/* The HTTP server behind --metrics. It has one thread, on which no client can make another wait. */
#ifndef REPORT_MONITOR_SERVER_H
#define REPORT_MONITOR_SERVER_H

#include "pipeline/options.h"

typedef struct metrics_server metrics_server;

/* Appends the page. Called on the server's thread. */
typedef void metrics_page_fn(GString *page, void *context);

/* The caller owns the result. It listens where --metrics says. For port 0, says which port it has taken. */
metrics_server *metrics_server_create(const options *opts, metrics_page_fn *write_page, void *context, GError **error);
void metrics_server_destroy(metrics_server *server); /* Accepts NULL. Waits for no client. */

#endif
