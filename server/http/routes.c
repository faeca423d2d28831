#include "server/http/routes.h"

#include "server/http/json_body.h"

#include <string.h>

#define GET "GET, HEAD"
#define POST "POST"
#define MAX_SEGMENTS 8

#define CALL(name)                                                                        \
    static bool name(G_GNUC_UNUSED service *core, G_GNUC_UNUSED const route_match *match, \
                     G_GNUC_UNUSED const json_t *body, http_response *out, G_GNUC_UNUSED GError **error)

static bool send_json(http_response *out, json_t *value)
{
    if (value)
        response_set_json(out, value);
    return value;
}

static bool send_text(http_response *out, const char *type, char *text)
{
    if (text)
        response_set_text(out, type, text);
    return text;
}

static bool send_nothing(http_response *out, bool done)
{
    response_set_status(out, MHD_HTTP_OK);
    return done;
}

CALL(live)
{
    return send_nothing(out, true);
}

CALL(ready)
{
    response_set_status(out, service_ready(core) ? MHD_HTTP_OK : MHD_HTTP_BAD_REQUEST);
    return true;
}

CALL(metadata)
{
    return send_json(out, service_metadata(core));
}

CALL(model_ready)
{
    return send_nothing(out, service_model_ready(core, match->name, match->version, error));
}

CALL(model_metadata)
{
    return send_json(out, service_model_metadata(core, match->name, match->version, error));
}

CALL(model_config)
{
    return send_json(out, service_model_config(core, match->name, match->version, error));
}

CALL(statistics)
{
    return send_json(out, service_statistics(core, match->name, match->version, error));
}

CALL(report)
{
    return send_text(out, "text/html; charset=utf-8", service_report(core, match->name, match->version, error));
}

CALL(metrics)
{
    return send_text(out, "text/plain; charset=utf-8", service_metrics(core));
}

CALL(repository_index)
{
    bool only_ready = false;
    return member_flag(body, "ready", &only_ready, error) && send_json(out, service_index(core, only_ready));
}

CALL(region_status)
{
    return send_json(out, service_region_status(core, match->cuda, match->name, error));
}

CALL(region_register)
{
    if (!body)
        return status_fail(error, STATUS_INVALID, "the body must describe the region");
    return send_nothing(out, service_region_register(core, match->cuda, match->name, body, error));
}

CALL(region_unregister)
{
    return send_nothing(out, service_region_unregister(core, match->cuda, match->name, error));
}

CALL(trace_settings)
{
    return send_json(out, service_trace_settings(core, match->name, body, error));
}

CALL(logging)
{
    return send_json(out, service_log_settings(core, body, error));
}

/* N is a name, M a name with an optional "versions/V", and K either kind of shared memory. The first match wins. */
static const route routes[] = {
    { POST, "v2/models/M/infer", .kind = ROUTE_INFER },
    { GET, "v2/health/live", live, .open = true },
    { GET, "v2/health/ready", ready, .open = true },
    { GET, "v2", .call = metadata },
    { GET, "v2/models/stats", .call = statistics },
    { GET, "v2/models/M", .call = model_metadata },
    { GET, "v2/models/M/ready", .call = model_ready },
    { GET, "v2/models/M/config", .call = model_config },
    { GET, "v2/models/M/stats", .call = statistics },
    { GET, "v2/models/M/report", .call = report },
    { POST, "v2/repository/index", .call = repository_index },
    { POST, "v2/repository/models/N/load", .kind = ROUTE_LOAD },
    { POST, "v2/repository/models/N/unload", .kind = ROUTE_UNLOAD },
    { GET, "v2/K/status", .call = region_status },
    { GET, "v2/K/region/N/status", .call = region_status },
    { POST, "v2/K/region/N/register", .call = region_register },
    { POST, "v2/K/unregister", .call = region_unregister },
    { POST, "v2/K/region/N/unregister", .call = region_unregister },
    { GET ", " POST, "v2/trace/setting", .call = trace_settings },
    { GET ", " POST, "v2/models/N/trace/setting", .call = trace_settings },
    { GET ", " POST, "v2/logging", .call = logging },
};

static const route metrics_route = { GET, "metrics", metrics, .open = true };

/* The match borrows its names from `segments`. */
static bool matches(const route *candidate, char **segments, route_match *match)
{
    *match = (route_match){ .route = candidate };
    for (const char *word = candidate->pattern; *word; segments++) {
        const size_t length = strcspn(word, "/");
        if (!*segments || !**segments)
            return false;
        if (*word == 'K') {
            match->cuda = g_str_equal(*segments, "cudasharedmemory");
            if (!match->cuda && !g_str_equal(*segments, "systemsharedmemory"))
                return false;
        } else if (*word == 'N' || *word == 'M') {
            match->name = *segments;
            if (*word == 'M' && !g_strcmp0(segments[1], "versions") && segments[2] && *segments[2]) {
                segments += 2;
                match->version = *segments;
            }
        } else if (strncmp(*segments, word, length) != 0 || (*segments)[length]) {
            return false;
        }
        word += length + (word[length] == '/');
    }
    return !*segments;
}

static bool decode(const char *escaped, char **name, GError **error)
{
    *name = g_uri_unescape_string(escaped, NULL);
    return !escaped || (*name && g_utf8_validate(*name, -1, NULL)) ||
           status_fail(error, STATUS_INVALID, "a name in the path is not percent-encoded UTF-8, or holds a NUL");
}

bool route_find(const char *path, bool metrics_port, route_match *match, GError **error)
{
    g_auto(GStrv) segments = g_strsplit(path + (*path == '/'), "/", MAX_SEGMENTS);
    const route *table = metrics_port ? &metrics_route : routes;
    for (size_t i = 0; i < (metrics_port ? 1 : G_N_ELEMENTS(routes)); i++) {
        route_match found;
        if (!matches(&table[i], segments, &found))
            continue;
        *match = (route_match){ .route = found.route, .cuda = found.cuda };
        return decode(found.name, &match->name, error) && decode(found.version, &match->version, error);
    }
    return status_fail(error, STATUS_NOT_FOUND, "nothing is served at %.255s", path);
}

bool route_takes(const route *self, const char *method)
{
    return (g_str_equal(method, "GET") || g_str_equal(method, "HEAD") || g_str_equal(method, POST)) &&
           strstr(self->methods, method);
}

void route_match_clear(route_match *match)
{
    g_clear_pointer(&match->name, g_free);
    g_clear_pointer(&match->version, g_free);
}
