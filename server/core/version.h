/* One version of a model, loaded and warmed up. */
#ifndef SERVER_CORE_VERSION_H
#define SERVER_CORE_VERSION_H

#include "pipeline/cascade.h"
#include "server/common/status.h"
#include "server/core/parameters.h"
#include "server/core/runtime.h"
#include "server/core/statistics.h"

typedef struct {
    /* These never change, so any thread may read them. */
    model_runtime *runtime;
    char number[24];
    abr_model *model;
    model_config *config;
    options *opts;
    abr_cascade *cascade; /* For pictures. */
    int cores;            /* 1 for a GPU. */
    int64_t load_ns;

    /* Only the loop's thread touches these. */
    int references;
    statistics statistics;
    size_t held_bytes;     /* The inputs of the requests that are not yet answered. */
    int staged;            /* The dispatched requests that need staging memory, as for a JPEG's pixels. */
    GQueue blocked_queues; /* The queues that wait for a staged request to end. */
    double recent_cost_ns; /* A moving average of a request's CPU time, divided by the cores. */
    GBytes *planned;       /* The input shapes that were submitted last, and so surely have a plan; or NULL. */
} model_version;

/* Slow: for a worker. `defaults` gives the device, back end and precision where the config does not. */
model_version *version_load(model_runtime *runtime, const char *directory, int64_t number, const model_config *config,
                            const abr_model_options *defaults, GError **error);

/* On the loop. The last reference has a worker destroy the model. */
model_version *version_ref(model_version *version);
void version_unref(model_version *version);

/* The caller owns the result: the response to GET /v2/models/NAME. Takes `numbers`, the list of versions. */
json_t *version_metadata(const model_version *version, json_t *numbers);

/* Sets `error` to the class and message of the library's, and returns false. */
bool fail_as_library(GError **error, const abr_error *cause);

#endif
