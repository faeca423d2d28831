/* The scheduler of one version of a model: it puts each request in the default queue or, by its sequence ID, in its
 * camera's queue. Batching is left to the engine. */
#ifndef SERVER_CORE_SCHEDULER_H
#define SERVER_CORE_SCHEDULER_H

#include "server/core/queue.h"

typedef struct {
    model_version *version;
    request_queue *default_queue;
    GHashTable *cameras; /* By sequence ID. */
} model_scheduler;

/* Holds a reference to `version`. Requests that it has accepted are answered even after it is closed. */
model_scheduler *scheduler_open(model_version *version);
void scheduler_close(model_scheduler *self);

/* As service_infer(). */
infer_call *scheduler_enqueue(model_scheduler *self, const infer_request *request, infer_done_fn *done, void *context,
                              GError **error);

#endif
