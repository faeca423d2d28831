/* The server's core, as the frontends see it. All of it, callbacks too, runs on the loop's thread, and nothing blocks.
 *
 * Errors are in STATUS_ERROR. JSON has the shape of Triton's HTTP routes: arguments are borrowed, and the caller owns
 * results. A `version` that is NULL or empty means the highest that is ready. No callback is made before the call that
 * asked for it has returned. Messages go to g_log(), from any thread, and may hold a client's control characters. */
#ifndef SERVER_CORE_SERVICE_H
#define SERVER_CORE_SERVICE_H

#include "server/common/request.h"
#include "server/common/status.h"
#include "server/config/config.h"
#include "server/core/options.h"

#include <uv.h>

typedef struct service service;

/* Starts to load the models, and calls `started` once all have been tried. Frontends may listen meanwhile. */
service *service_new(uv_loop_t *loop, const service_options *given, service_done_fn *started, void *context,
                     GError **error);

/* Call it once. From now on the server is not ready, and refuses inference and loads. When all that was accepted has
 * been answered, the service closes its handles on the loop and calls `drained`. */
void service_drain(service *self, service_done_fn *drained, void *context);

/* Cancels every request, for a drain that has run out of time. */
void service_cancel_all(service *self);

/* After the drain, and after uv_run() has returned. Accepts NULL. */
void service_free(service *self);

/* `authorization` is the header's value, or NULL. */
bool service_authorise(const service *self, const char *authorization, GError **error);

bool service_ready(const service *self);

/* Borrowed until the loop turns. */
const model_config *service_find_config(service *self, const char *model, const char *version, GError **error);

/* The arguments of an endpoint. Each may be NULL. */
typedef struct {
    const char *name, *version; /* Of a model, or of a region of shared memory. */
    const json_t *body;
    bool cuda; /* The region is CUDA's, not the system's. */
} service_query;

/* An endpoint that responds at once. It returns JSON's null for an empty response, and NULL on failure. */
typedef json_t *service_endpoint(service *self, const service_query *query, GError **error);

service_endpoint service_metadata, service_model_ready, service_model_metadata, service_model_config, service_index;

/* With no name, of all models; with no version, of all that are ready. */
service_endpoint service_statistics;

/* These return a string: Prometheus text, and an HTML page. */
service_endpoint service_metrics, service_report;

/* With no name, of all regions of the kind. The status is an array. */
service_endpoint service_region_status, service_region_register, service_region_unregister;

/* These apply the changes in the body, if any, and return the settings. */
service_endpoint service_trace_settings, service_log_settings;

/* `parameters` is the request's object of that name, or NULL. Unless these fail at once, `done` is called once. */
bool service_load(service *self, const char *model, const json_t *parameters, service_done_fn *done, void *context,
                  GError **error);
bool service_unload(service *self, const char *model, service_done_fn *done, void *context, GError **error);

/* Whether the model's queue has room now: ask before reading a large body. A refusal is counted in the statistics, so
 * it must be sent as the response. Success reserves nothing. */
bool service_admit(service *self, const char *model, const char *version, GError **error);

/* Returns NULL if the request is refused at once. Otherwise `done` is called once, even after a cancellation. Only the
 * inputs' `data` is borrowed until then: the rest of the request may go when this returns. */
infer_call *service_infer(service *self, const infer_request *request, infer_done_fn *done, void *context,
                          GError **error);

/* Hastens `done`, which then has STATUS_CANCELLED unless the answer was ready. May be repeated until then. */
void service_cancel(infer_call *call);

#endif
