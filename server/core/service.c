#include "server/core/service.h"

#include "server/common/log.h"
#include "server/core/metrics.h"
#include "server/core/page.h"
#include "server/core/repository.h"

struct service {
    service_options options;
    model_runtime runtime;
    repository *models;
    enum { SERVING, DRAINING, UNLOADING, CLOSED } stage;
    loop_task drain;
    service_done_fn *drained;
    void *context;
};

static void advance_drain(void *context)
{
    service *self = context;
    while ((self->stage == DRAINING || self->stage == UNLOADING) && !self->runtime.calls.length &&
           !self->runtime.work_count && !self->drain.run) {
        if (self->stage++ == DRAINING) {
            repository_empty(self->models);
        } else {
            runtime_close(&self->runtime);
            self->drained(NULL, self->context);
        }
    }
}

service *service_new(uv_loop_t *loop, const service_options *given, service_done_fn *started, void *context,
                     GError **error)
{
    service *self = g_new(service, 1);
    *self = (service){ .options = *given, .runtime = { .loop = loop, .on_progress = advance_drain, .context = self } };
    self->runtime.regions = regions_create(given->allow_shared_memory);
    const abr_engine_options engine = { .struct_size = sizeof engine, .threads = given->threads };
    abr_error cause;
    if (!(self->runtime.engine = abr_engine_create(&engine, &cause)))
        fail_as_library(error, &cause);
    if (!self->runtime.engine || !(self->models = repository_create(&self->runtime, &self->options, error))) {
        service_free(self);
        return NULL;
    }
    runtime_open(&self->runtime);
    repository_start(self->models, started, context);
    return self;
}

static void begin_drain(void *context)
{
    ((service *)context)->drain.run = NULL;
}

void service_drain(service *self, service_done_fn *drained, void *context)
{
    self->stage = DRAINING;
    self->drained = drained;
    self->context = context;
    repository_stop(self->models);
    self->drain = (loop_task){ .run = begin_drain, .context = self };
    runtime_post(&self->runtime, &self->drain);
}

void service_cancel_all(service *self)
{
    for (GList *link = self->runtime.calls.tail; link; link = link->prev)
        queue_cancel(link->data);
}

void service_free(service *self)
{
    if (!self)
        return;
    repository_free(self->models);
    regions_destroy(self->runtime.regions);
    abr_engine_destroy(self->runtime.engine);
    g_free(self);
}

bool service_authorise(const service *self, const char *authorization, GError **error)
{
    static const char scheme[] = "Bearer ";
    if (!self->options.token)
        return true;
    if (authorization && g_ascii_strncasecmp(authorization, scheme, strlen(scheme)) == 0) {
        /* The time that comparing digests takes says nothing about the token. */
        g_autofree char *given = g_compute_checksum_for_string(G_CHECKSUM_SHA256, authorization + strlen(scheme), -1);
        g_autofree char *wanted = g_compute_checksum_for_string(G_CHECKSUM_SHA256, self->options.token, -1);
        if (g_str_equal(given, wanted))
            return true;
    }
    return status_fail(error, STATUS_UNAUTHENTICATED, "the bearer token is missing or wrong");
}

bool service_ready(const service *self)
{
    return repository_ready(self->models);
}

json_t *service_metadata(service *self, G_GNUC_UNUSED const service_query *query, G_GNUC_UNUSED GError **error)
{
    json_t *extensions = json_pack("[sssssss]", "classification", "model_repository", "schedule_policy",
                                   "model_configuration", "binary_tensor_data", "parameters", "statistics");
    if (self->options.allow_shared_memory) {
        json_array_append_new(extensions, json_string("system_shared_memory"));
        json_array_append_new(extensions, json_string("cuda_shared_memory"));
    }
    return json_pack("{ss ss so}", "name", "abreast", "version", abr_version(), "extensions", extensions);
}

static bool check_serving(const service *self, GError **error)
{
    return self->stage == SERVING || status_fail(error, STATUS_UNAVAILABLE, "the server is shutting down");
}

static model_scheduler *find_queried(const service *self, const service_query *query, GError **error)
{
    return repository_find(self->models, query->name, query->version, error);
}

const model_config *service_find_config(service *self, const char *model, const char *version, GError **error)
{
    const model_scheduler *found = repository_find(self->models, model, version, error);
    return found ? found->version->config : NULL;
}

json_t *service_model_ready(service *self, const service_query *query, GError **error)
{
    return check_serving(self, error) && find_queried(self, query, error) ? json_null() : NULL;
}

json_t *service_model_metadata(service *self, const service_query *query, GError **error)
{
    const model_scheduler *found = find_queried(self, query, error);
    if (!found)
        return NULL;
    json_t *numbers = json_array();
    g_autoptr(GPtrArray) schedulers = repository_schedulers(self->models, query->name);
    for (guint i = 0; i < schedulers->len; i++)
        if (!query->version || !*query->version || schedulers->pdata[i] == found)
            json_array_append_new(numbers, json_string(((model_scheduler *)schedulers->pdata[i])->version->number));
    return version_metadata(found->version, numbers);
}

json_t *service_model_config(service *self, const service_query *query, GError **error)
{
    const model_scheduler *found = find_queried(self, query, error);
    return found ? config_to_json(found->version->config) : NULL;
}

json_t *service_statistics(service *self, const service_query *query, GError **error)
{
    const model_scheduler *found = NULL;
    if (query->name && *query->name && !(found = find_queried(self, query, error)))
        return NULL;
    json_t *all = json_array();
    g_autoptr(GPtrArray) schedulers = repository_schedulers(self->models, found ? query->name : NULL);
    for (guint i = 0; i < schedulers->len; i++) {
        const model_version *each = ((model_scheduler *)schedulers->pdata[i])->version;
        if (!found || !query->version || !*query->version || each == found->version)
            json_array_append_new(all, statistics_as_json(&each->statistics, each->config->name, each->number));
    }
    return json_pack("{so}", "model_stats", all);
}

static json_t *take_text(char *text)
{
    json_t *string = json_string_nocheck(text);
    g_free(text);
    return string;
}

json_t *service_metrics(service *self, G_GNUC_UNUSED const service_query *query, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GPtrArray) schedulers = repository_schedulers(self->models, NULL);
    return take_text(metrics_to_text(schedulers));
}

json_t *service_report(service *self, const service_query *query, GError **error)
{
    const model_scheduler *found = find_queried(self, query, error);
    return found ? take_text(page_of_version(found->version)) : NULL;
}

json_t *service_index(service *self, const service_query *query, GError **error)
{
    const json_t *ready = json_object_get(query->body, "ready");
    if (!ready || json_is_null(ready) || json_is_boolean(ready))
        return repository_index(self->models, json_is_true(ready));
    status_fail(error, STATUS_INVALID, "'ready' must be true or false");
    return NULL;
}

bool service_load(service *self, const char *model, const json_t *parameters, service_done_fn *done, void *context,
                  GError **error)
{
    const json_t *config = json_object_get(parameters, "config");
    if ((parameters && !json_is_object(parameters)) || (config && !json_is_string(config)))
        return status_fail(error, STATUS_INVALID, "a load's parameters are an object, whose 'config' is a string");
    if (json_object_size(parameters) > (config ? 1 : 0))
        return status_fail(error, STATUS_UNSUPPORTED,
                           "a load takes no parameter but 'config': put the model's files in the repository");
    return check_serving(self, error) &&
           repository_change(self->models, model, true, json_string_value(config), done, context, error);
}

bool service_unload(service *self, const char *model, service_done_fn *done, void *context, GError **error)
{
    return check_serving(self, error) && repository_change(self->models, model, false, NULL, done, context, error);
}

json_t *service_region_status(service *self, const service_query *query, GError **error)
{
    return regions_status(self->runtime.regions, query->cuda, query->name, error);
}

json_t *service_region_register(service *self, const service_query *query, GError **error)
{
    return regions_register(self->runtime.regions, query->cuda, query->name, query->body, error) ? json_null() : NULL;
}

json_t *service_region_unregister(service *self, const service_query *query, G_GNUC_UNUSED GError **error)
{
    regions_unregister(self->runtime.regions, query->cuda, query->name);
    return json_null();
}

/* The server writes no traces, so a setting can be changed only to what it is. */
static bool confirm_trace_settings(const json_t *settings, json_t *changes, GError **error)
{
    for (void *item = json_object_iter(changes); item; item = json_object_iter_next(changes, item)) {
        const char *key = json_object_iter_key(item);
        const json_t *value = json_object_iter_value(item), *current = json_object_get(settings, key);
        if (!current)
            return status_fail(error, STATUS_INVALID, "there is no setting '%s'", strlen(key) < 64 ? key : "...");
        if (!json_is_null(value) && !json_equal(value, current))
            return status_fail(error, STATUS_UNSUPPORTED, "the setting '%s' cannot be changed", key);
    }
    return true;
}

json_t *service_trace_settings(service *self, const service_query *query, GError **error)
{
    if (query->name && *query->name && !find_queried(self, query, error))
        return NULL;
    json_t *settings = json_pack("{s[s] ss ss ss ss ss}", "trace_level", "OFF", "trace_rate", "1000", "trace_count",
                                 "-1", "log_frequency", "0", "trace_file", "", "trace_mode", "triton");
    if (confirm_trace_settings(settings, (json_t *)query->body, error))
        return settings;
    json_decref(settings);
    return NULL;
}

json_t *service_log_settings(G_GNUC_UNUSED service *self, const service_query *query, GError **error)
{
    return log_settings(query->body, error);
}

static model_scheduler *find_scheduler(const service *self, const char *model, const char *version, GError **error)
{
    return check_serving(self, error) ? repository_find(self->models, model, version, error) : NULL;
}

bool service_admit(service *self, const char *model, const char *version, GError **error)
{
    const model_scheduler *found = find_scheduler(self, model, version, error);
    return found && queue_admit(found->default_queue, error);
}

infer_call *service_infer(service *self, const infer_request *request, infer_done_fn *done, void *context,
                          GError **error)
{
    model_scheduler *found = find_scheduler(self, request->model, request->version, error);
    return found ? scheduler_enqueue(found, request, done, context, error) : NULL;
}

void service_cancel(infer_call *call)
{
    queue_cancel(call);
}
