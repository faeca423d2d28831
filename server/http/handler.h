/* One request, from its headers to the last byte of its answer. */
#ifndef SERVER_HTTP_HANDLER_H
#define SERVER_HTTP_HANDLER_H

#include "server/core/service.h"
#include "server/http/buffer.h"
#include "server/http/daemon.h"

/* What the requests to one port share. */
typedef struct {
    uv_loop_t *loop;
    service *core;
    budget *budget;
    size_t body_bytes;
    bool metrics;
} http_site;

/* The daemon's `advance` and `end`, whose context is the site. */
enum MHD_Result on_request(void *site, struct MHD_Connection *connection, const char *path, const char *method,
                           const char *version, const char *data, size_t *bytes, void **slot);
void on_request_completed(void *site, struct MHD_Connection *connection, void **slot,
                          enum MHD_RequestTerminationCode reason);

#endif
