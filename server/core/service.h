/* All that a front calls. Everything here, callbacks included, happens on the loop's thread, and nothing blocks.
 *
 * Errors are in STATUS_ERROR. JSON has the shape of Triton's HTTP routes: arguments are borrowed, and the caller owns
 * results. A `version` that is NULL or empty means the highest that is ready. No callback is made before the call that
 * asked for it has returned. Messages go to g_log(), from any thread, and may hold a client's control characters. */
#ifndef SERVER_CORE_SERVICE_H
#define SERVER_CORE_SERVICE_H

#include "server/common/request.h"
#include "server/common/status.h"

#include <jansson.h>
#include <uv.h>

typedef struct service service;

typedef enum { CONTROL_NONE, CONTROL_EXPLICIT, CONTROL_POLL } control_mode;

/* Borrowed until the service is freed. */
typedef struct {
    const char *const *repositories; /* Ends with NULL. */
    control_mode control;
    const char *const *load_models; /* For CONTROL_EXPLICIT; "*" is all. Ends with NULL, or is NULL. */
    double poll_seconds;            /* 0: 15. */
    bool exit_on_error;             /* A model that fails to load at the start fails the start. */
    bool strict_readiness;          /* The server is ready only while every model that it should serve is. */
    bool allow_shared_memory;
    const char *token; /* NULL: none is asked for. */
    int threads;       /* The engine's; 0 for all cores. */
    /* As in abr_model_options, for the models whose config does not say; or NULL. */
    const char *device, *backend, *precision;
} service_options;

/* `error` is borrowed, and NULL on success. */
typedef void service_done_fn(const GError *error, void *context);

/* Starts to load the models, and calls `started` once all have been tried. Fronts may listen meanwhile. */
service *service_new(uv_loop_t *loop, const service_options *options, service_done_fn *started, void *context,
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
json_t *service_metadata(const service *self);

bool service_model_ready(service *self, const char *model, const char *version, GError **error);
json_t *service_model_metadata(service *self, const char *model, const char *version, GError **error);
json_t *service_model_config(service *self, const char *model, const char *version, GError **error);

/* With `model` NULL or empty, of all models; with no version, of all that are ready. */
json_t *service_statistics(service *self, const char *model, const char *version, GError **error);

/* The caller frees these: Prometheus text, and an HTML page. */
char *service_metrics(service *self);
char *service_report(service *self, const char *model, const char *version, GError **error);

json_t *service_index(service *self, bool only_ready);

/* `parameters` is the request's object of that name, or NULL. Unless these fail at once, `done` is called once. */
bool service_load(service *self, const char *model, const json_t *parameters, service_done_fn *done, void *context,
                  GError **error);
bool service_unload(service *self, const char *model, service_done_fn *done, void *context, GError **error);

/* Shared memory, of the system or of CUDA. A `name` that is NULL or empty means all. The status is an array. */
json_t *service_region_status(service *self, bool cuda, const char *name, GError **error);
bool service_region_register(service *self, bool cuda, const char *name, const json_t *body, GError **error);
bool service_region_unregister(service *self, bool cuda, const char *name, GError **error);

/* These apply `changes`, unless that is NULL, and return the settings. `model` may be NULL or empty. */
json_t *service_trace_settings(service *self, const char *model, const json_t *changes, GError **error);
json_t *service_log_settings(service *self, const json_t *changes, GError **error);

/* Whether a request would be let in now: ask before reading a large body. A refusal is counted, so it must be the
 * request's answer. A yes reserves nothing. */
bool service_admit(service *self, const char *model, const char *version, GError **error);

typedef struct infer_call infer_call;

/* Takes `response`, and borrows `error`; one of them is NULL. The call has ended, and its handle is no longer valid. */
typedef void infer_done_fn(infer_response *response, const GError *error, void *context);

/* Returns NULL if the request is refused at once. Otherwise `done` is called once, even after a cancellation. Only the
 * inputs' `data` is borrowed until then: the rest of the request may go when this returns. */
infer_call *service_infer(service *self, const infer_request *request, infer_done_fn *done, void *context,
                          GError **error);

/* Hastens `done`, which then has STATUS_CANCELLED unless the answer was ready. May be repeated until then. */
void service_cancel(infer_call *call);

#endif
