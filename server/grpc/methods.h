/* The methods that the frontend serves, and the answers to those that need no waiting. */
#ifndef SERVER_GRPC_METHODS_H
#define SERVER_GRPC_METHODS_H

#include "server/core/service.h"

#include <protobuf-c/protobuf-c.h>

typedef enum { METHOD_CONTROL, METHOD_LOAD, METHOD_UNLOAD, METHOD_INFER, METHOD_STREAM } method_kind;

typedef struct {
    const char *path;
    const ProtobufCMessageDescriptor *request, *response;
    service_endpoint *call; /* Of a METHOD_CONTROL. The query's body is the request, as JSON. */
    method_kind kind;
    bool cuda;     /* As in a service_query. */
    bool is_probe; /* It needs no token, since an orchestrator's probes have none. */
} grpc_method;

/* NULL if there is none. */
const grpc_method *method_find(const char *path);

/* For METHOD_CONTROL. `request` is from message_to_json, and may be changed. The caller owns the packed response. */
GBytes *method_call(const grpc_method *method, service *core, json_t *request, GError **error);

/* For METHOD_LOAD and METHOD_UNLOAD, whose responses are empty. Unless it fails at once, `done` is called once. */
bool method_begin(const grpc_method *method, service *core, json_t *request, service_done_fn *done, void *context,
                  GError **error);

#endif
