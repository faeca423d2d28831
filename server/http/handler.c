#include "server/http/handler.h"

#include "server/common/inflate.h"
#include "server/http/daemon.h"
#include "server/http/json_body.h"
#include "server/http/response.h"
#include "server/http/routes.h"

/* The most text or tensor that is parsed, printed or compressed on the loop. More goes to a worker. */
#define INLINE_BYTES ((size_t)8 << 10)
/* A refused body is read and dropped, up to this far past the limit: most clients read no response until they have sent
 * everything. */
#define SKIPPED_BYTES ((size_t)64 << 20)

typedef struct {
    const http_port *port;
    http_client *client;
    route_match match;
    bool is_post, streamed; /* Streamed: the parser takes the bytes as they come, and `body` stays empty. */
    content_encoding request_encoding, response_encoding;
    size_t json_bytes, received, inflated_bytes;
    buffer body, inflated;
    json_body arguments;
    infer_parser *parser;
    response_options options;
    infer_call *call;
    infer_response *inference;
    uv_work_t work;
    bool suspended, abandoned;
    GError *error;
    http_response response;
} http_request;

static void release_request(http_request *self)
{
    buffer_clear(&self->body);
    buffer_clear(&self->inflated);
    json_body_clear(&self->arguments);
    g_clear_pointer(&self->parser, parser_free);
}

static void on_hangup(void *context)
{
    http_request *self = context;
    self->abandoned = true;
    if (self->call)
        service_cancel(self->call);
}

static void suspend(http_request *self)
{
    if (!self->suspended)
        client_suspend(self->client, on_hangup, self);
    self->suspended = true;
}

/* Call it once the response or the error is set. */
static void finish(http_request *self)
{
    release_request(self);
    if (self->error)
        response_set_error(&self->response, self->error);
    if (self->suspended)
        client_resume(self->client);
    self->suspended = false;
}

static void run_step(http_request *self, bool heavy, uv_work_cb work, uv_after_work_cb then)
{
    if (heavy) {
        suspend(self);
        uv_queue_work(self->port->options.loop, &self->work, work, then);
    } else {
        work(&self->work);
        then(&self->work, 0);
    }
}

static void encode(uv_work_t *work)
{
    http_request *self = work->data;
    response_set_inference(&self->response, g_steal_pointer(&self->inference), &self->options, self->response_encoding);
}

static void on_encoded(uv_work_t *work, G_GNUC_UNUSED int status)
{
    finish(work->data);
}

static void on_done(const GError *error, void *context)
{
    http_request *self = context;
    if (error)
        self->error = g_error_copy(error);
    else
        self->response.status = MHD_HTTP_OK;
    finish(self);
}

static void on_inferred(infer_response *inference, const GError *error, void *context)
{
    http_request *self = context;
    self->call = NULL;
    self->inference = inference;
    if (error) {
        on_done(error, self);
        return;
    }
    release_request(self);
    run_step(self, response_encoding_bytes(inference, &self->options, self->response_encoding) > INLINE_BYTES, encode,
             on_encoded);
}

static bool describe_raw(http_request *self)
{
    const model_config *config =
        service_find_config(self->port->options.core, self->match.name, self->match.version, &self->error);
    return config && parser_describe_raw(self->parser, config, &self->error);
}

static bool infer(http_request *self)
{
    if (self->json_bytes == 0 && !describe_raw(self))
        return false;
    infer_request *request = parser_request(self->parser, &self->options);
    request->model = self->match.name;
    request->version = self->match.version;
    self->call = service_infer(self->port->options.core, request, on_inferred, self, &self->error);
    if (self->call && self->abandoned)
        service_cancel(self->call);
    return self->call;
}

static void call_endpoint(http_request *self)
{
    const route_match *match = &self->match;
    const service_query query = { match->name, match->version, self->arguments.root, match->cuda };
    json_auto_t *result = match->route->call(self->port->options.core, &query, &self->error);
    self->response.status = MHD_HTTP_OK;
    if (json_is_string(result))
        response_set_text(&self->response, match->route->type, g_strdup(json_string_value(result)));
    else if (result && !json_is_null(result))
        response_set_json(&self->response, json_incref(result));
}

/* True if the service will call back. */
static bool dispatch(http_request *self)
{
    service *core = self->port->options.core;
    const route_match *match = &self->match;
    json_t *parameters = NULL;
    switch (match->route->kind) {
    case ROUTE_INFER:
        return infer(self);
    case ROUTE_LOAD:
        return member_of_type(self->arguments.root, "parameters", JSON_OBJECT, &parameters, &self->error) &&
               service_load(core, match->name, parameters, on_done, self, &self->error);
    case ROUTE_UNLOAD:
        return service_unload(core, match->name, on_done, self, &self->error);
    case ROUTE_LIVE:
    case ROUTE_READY:
        self->response.status =
            match->route->kind == ROUTE_LIVE || service_ready(core) ? MHD_HTTP_OK : MHD_HTTP_BAD_REQUEST;
        return false;
    default:
        call_endpoint(self);
        return false;
    }
}

static bool take_inflated(void *context, const void *data, size_t bytes, GError **error)
{
    http_request *self = context;
    const size_t limit = self->port->options.body_bytes;
    self->inflated_bytes += bytes;
    if (self->inflated_bytes > limit)
        return status_fail(error, STATUS_INVALID, "the inflated body is past the limit of %zu bytes", limit);
    return self->parser ? parser_feed(self->parser, data, bytes, error)
                        : buffer_append(&self->inflated, data, bytes, error);
}

static void decode(uv_work_t *work)
{
    http_request *self = work->data;
    const buffer *body = &self->body, *text = self->request_encoding ? &self->inflated : body;
    if (body->size && self->request_encoding)
        inflate_stream(body->data, body->size, take_inflated, self, &self->error);
    else if (body->size && self->parser)
        parser_feed(self->parser, body->data, body->size, &self->error);
    if (!self->error && self->parser)
        parser_finish(self->parser, &self->error);
    else if (!self->error && text->size && self->is_post)
        json_body_parse(&self->arguments, text, &self->error);
    buffer_clear(&self->body);
    if (self->error)
        release_request(self);
}

static void on_decoded(uv_work_t *work, G_GNUC_UNUSED int status)
{
    http_request *self = work->data;
    if (!self->error && dispatch(self))
        suspend(self);
    else
        finish(self);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Leaves `bytes` alone if the header is absent. */
static bool read_length(struct MHD_Connection *connection, const char *name, size_t *bytes, GError **error)
{
    const char *text = header(connection, name);
    guint64 number;
    if (!text)
        return true;
    if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXSSIZE, &number, NULL))
        return status_fail(error, STATUS_INVALID, "%s must be a number of bytes", name);
    *bytes = number;
    return true;
}

static bool check_size(const http_request *self, size_t bytes, GError **error)
{
    return bytes <= self->port->options.body_bytes ||
           status_fail(error, STATUS_INVALID, "the body is past the limit of %zu bytes",
                       self->port->options.body_bytes);
}

static bool prepare_inference(http_request *self, struct MHD_Connection *connection, size_t length, GError **error)
{
    if (!read_length(connection, JSON_LENGTH_HEADER, &self->json_bytes, error) ||
        !service_admit(self->port->options.core, self->match.name, self->match.version, error))
        return false;
    self->response_encoding = encoding_accepted(header(connection, MHD_HTTP_HEADER_ACCEPT_ENCODING));
    self->parser = parser_new(self->port->budget, self->json_bytes, self->request_encoding ? 0 : length);
    self->streamed =
        !self->request_encoding && (self->json_bytes <= INLINE_BYTES || self->json_bytes == PARSER_ALL_JSON);
    return true;
}

/* False if the request is refused. The error or the response is then set. */
static bool admit(http_request *self, struct MHD_Connection *connection, const char *path, const char *method,
                  size_t length)
{
    const http_port *port = self->port;
    GError **error = &self->error;
    if (!route_find(path, port->options.metrics, &self->match, error))
        return false;
    const route *found = self->match.route;
    if (!found->open &&
        !service_authorise(port->options.core, header(connection, MHD_HTTP_HEADER_AUTHORIZATION), error))
        return false;
    if (!route_takes(found, method)) {
        response_set_json(&self->response, json_pack("{ss+}", "error", "this path takes only ", found->methods));
        self->response.status = MHD_HTTP_METHOD_NOT_ALLOWED;
        self->response.allow = found->methods;
        return false;
    }
    self->is_post = g_str_equal(method, MHD_HTTP_METHOD_POST);
    return check_size(self, length, error) && budget_has_room(port->budget, length, error) &&
           encoding_of_body(header(connection, MHD_HTTP_HEADER_CONTENT_ENCODING), &self->request_encoding, error) &&
           (found->kind != ROUTE_INFER || prepare_inference(self, connection, length, error));
}

static enum MHD_Result respond(const http_request *self, const char *method, const char *path)
{
    g_debug("HTTP %s %s: %u%s%s", method, path, self->response.status, self->error ? " " : "",
            self->error ? self->error->message : "");
    struct MHD_Response *response = response_to_mhd(&self->response);
    if (!response)
        return MHD_NO;
    const bool queued = client_respond(self->client, self->response.status, response, self->response.bytes);
    MHD_destroy_response(response);
    return queued ? MHD_YES : MHD_NO;
}

static enum MHD_Result begin(http_request *self, struct MHD_Connection *connection, const char *path,
                             const char *method)
{
    client_begin_request(self->client);
    size_t length = 0;
    const bool measured = read_length(connection, MHD_HTTP_HEADER_CONTENT_LENGTH, &length, &self->error);
    if (measured && admit(self, connection, path, method, length))
        return MHD_YES;
    finish(self);
    const bool skip = measured && !header(connection, MHD_HTTP_HEADER_EXPECT) &&
                      length <= self->port->options.body_bytes + SKIPPED_BYTES;
    return skip ? MHD_YES : respond(self, method, path);
}

static enum MHD_Result receive(http_request *self, const char *data, size_t bytes)
{
    client_count_bytes(self->client, bytes);
    self->received += bytes;
    if (self->response.status || !self->is_post)
        return self->received <= self->port->options.body_bytes + SKIPPED_BYTES ? MHD_YES : MHD_NO;
    if (!check_size(self, self->received, &self->error) ||
        !(self->streamed ? parser_feed(self->parser, data, bytes, &self->error)
                         : buffer_append(&self->body, data, bytes, &self->error)))
        finish(self);
    return MHD_YES;
}

static enum MHD_Result on_request(void *port, struct MHD_Connection *connection, const char *path, const char *method,
                                  G_GNUC_UNUSED const char *version, const char *data, size_t *bytes, void **slot)
{
    http_request *self = *slot;
    if (!self) {
        const buffer empty = { .budget = ((const http_port *)port)->budget };
        *slot = self = g_new(http_request, 1);
        *self = (http_request){ port,
                                client_of(connection),
                                .json_bytes = PARSER_ALL_JSON,
                                .body = empty,
                                .inflated = empty,
                                .response.text = empty,
                                .work.data = self };
        return begin(self, connection, path, method);
    }
    if (*bytes) {
        const size_t arrived = *bytes;
        *bytes = 0;
        return receive(self, data, arrived);
    }
    if (!self->suspended && !self->response.status) {
        const bool heavy = self->request_encoding || MIN(self->received, self->json_bytes) > INLINE_BYTES;
        run_step(self, heavy && self->is_post, decode, on_decoded);
    }
    return self->suspended ? MHD_YES : respond(self, method, path);
}

static void on_request_completed(G_GNUC_UNUSED void *port, G_GNUC_UNUSED struct MHD_Connection *connection, void **slot,
                                 G_GNUC_UNUSED enum MHD_RequestTerminationCode reason)
{
    http_request *self = g_steal_pointer(slot);
    if (!self)
        return;
    client_end_request(self->client);
    release_request(self);
    route_match_clear(&self->match);
    response_options_clear(&self->options);
    response_clear(&self->response);
    g_clear_error(&self->error);
    g_free(self);
}

frontend *http_start(int listener, const frontend_options *options, GError **error)
{
    return daemon_start(listener, options, on_request, on_request_completed, error);
}
