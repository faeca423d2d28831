/* The paths that are served, and the calls behind those that answer at once. */
#ifndef SERVER_HTTP_ROUTES_H
#define SERVER_HTTP_ROUTES_H

#include "server/core/service.h"
#include "server/http/response.h"

typedef struct route_match route_match;

typedef enum { ROUTE_CALL, ROUTE_INFER, ROUTE_LOAD, ROUTE_UNLOAD } route_kind;

typedef struct {
    const char *methods, *pattern;
    /* Of a ROUTE_CALL. `body` is an object, or NULL. */
    bool (*call)(service *core, const route_match *match, const json_t *body, http_response *out, GError **error);
    route_kind kind;
    bool open; /* It needs no token. */
} route;

struct route_match {
    const route *route;
    char *name, *version; /* Decoded, and UTF-8; NULL if the path has none. */
    bool cuda;
};

/* `path` is percent-encoded. Clear `match` afterwards, whether this succeeds or not. */
bool route_find(const char *path, bool metrics_port, route_match *match, GError **error);
bool route_takes(const route *self, const char *method);
void route_match_clear(route_match *match);

#endif
