/* The requests that wait for one of the engine's streams. A few at a time are handed on, enough to keep the cores busy;
 * the rest stay here, where priorities, limits and timeouts can reach them. All on the loop's thread. */
#ifndef SERVER_CORE_QUEUE_H
#define SERVER_CORE_QUEUE_H

#include "server/common/request.h"
#include "server/core/version.h"

typedef struct request_queue request_queue;

/* Holds a reference to `version`. A camera's is incremental, and only its newest request waits. */
request_queue *queue_create(model_version *version, bool camera, GError **error);

/* It takes no more requests, and frees itself once it has answered those that it has. */
void queue_close(request_queue *self);

bool queue_is_idle(const request_queue *self);

/* As service_admit(), service_infer() and service_cancel(). */
bool queue_admit(request_queue *self, GError **error);
infer_call *queue_add(request_queue *self, const infer_request *request, infer_done_fn *done, void *context,
                      GError **error);
void queue_cancel(infer_call *call);

#endif
