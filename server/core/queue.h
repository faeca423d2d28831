/* A request queue in front of one of the engine's streams. It dispatches only enough requests to keep the cores busy,
 * so that priorities, size limits and timeouts still apply to the rest. All on the loop's thread. */
#ifndef SERVER_CORE_QUEUE_H
#define SERVER_CORE_QUEUE_H

#include "server/common/request.h"
#include "server/core/version.h"

typedef struct request_queue request_queue;

/* Holds a reference to `version`. A camera's queue runs incrementally, and keeps only its newest request waiting. */
request_queue *queue_create(model_version *version, const char *camera);

/* The queue frees itself once it has answered the requests that it holds. */
void queue_close(request_queue *self);

bool queue_is_idle(const request_queue *self);

/* As service_admit(), service_infer() and service_cancel(). */
bool queue_admit(request_queue *self, GError **error);
infer_call *queue_add(request_queue *self, const infer_request *request, infer_done_fn *done, void *context,
                      GError **error);
void queue_cancel(infer_call *call);

#endif
