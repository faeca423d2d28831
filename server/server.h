/* The process that serves: one loop, with the service and its frontends on it. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "server/core/service.h"

typedef struct {
    bool allowed;
    const char *address; /* NULL: loopback. */
    int port;            /* 0: a free one. */
} server_port;

typedef struct {
    service_options service;
    server_port http, grpc, metrics;
    size_t body_bytes;    /* Of one HTTP request. */
    size_t transit_bytes; /* Of all HTTP requests and responses together. */
    unsigned stall_ms, connections;
    double exit_seconds; /* How long accepted requests have after a signal. */
} server_options;

/* Serves until SIGTERM or SIGINT. Fails if it cannot start, or had to cut requests off. SIGPIPE must be ignored. */
bool server_run(const server_options *options, GError **error);

#endif
