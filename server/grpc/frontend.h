/* The gRPC frontend: Triton's GRPCInferenceService and grpc.health.v1, over HTTP/2 without TLS. */
#ifndef SERVER_GRPC_FRONTEND_H
#define SERVER_GRPC_FRONTEND_H

#include "server/core/frontend.h"

frontend_start_fn grpc_start;

#endif
