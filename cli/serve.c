/* abreast serve: from the options to the server's. */
#include "commands.h"
#include "console.h"

#include "server/common/log.h"
#include "server/server.h"
#include "util/files.h"

#define TOKEN_VARIABLE "ABREAST_TOKEN"

/* An empty token is an error, not the lack of one: a secret that failed to arrive must not open the server. */
static bool read_token(const serve_options *opts, char **token, GError **error)
{
    if (opts->token && opts->token_file)
        return fail_usage(error, "give --token or --token-file, not both");
    if (!opts->token_file) {
        *token = g_strdup(opts->token ? opts->token : g_getenv(TOKEN_VARIABLE));
    } else if (!(*token = file_read_text(opts->token_file, error))) {
        g_prefix_error(error, "%s: ", opts->token_file);
        return false;
    }
    if (!*token)
        return true;
    bool valid = *g_strstrip(*token);
    for (const char *c = *token; *c; c++)
        valid = valid && g_ascii_isgraph(*c);
    const char *source = opts->token_file ? opts->token_file : opts->token ? "--token" : TOKEN_VARIABLE;
    return valid || fail_usage(error, "%s must hold a token: one word of printable ASCII", source);
}

static bool check(const serve_options *opts, GError **error)
{
    if (!opts->repositories)
        return fail_usage(error, "--model-repository DIR is missing");
    if (opts->load_models && opts->control != CONTROL_EXPLICIT)
        return fail_usage(error, "--load-model needs --model-control-mode=explicit");
    return opts->http.allowed || opts->grpc.allowed || fail_usage(error, "neither HTTP nor gRPC is allowed");
}

/* The caller owns the result, which borrows the strings. */
static const char **as_list(const GPtrArray *strings)
{
    const char **list = g_new0(const char *, (strings ? strings->len : 0) + 1);
    for (guint i = 0; strings && i < strings->len; i++)
        list[i] = strings->pdata[i];
    return list;
}

static server_port as_port(port_options given)
{
    return (server_port){ given.allowed, given.address, given.port };
}

static bool serve(const arguments *args, GError **error)
{
    const options *all = args->opts;
    const serve_options *opts = &args->serve;
    g_autofree char *token = NULL;
    if (!check(opts, error) || !read_token(opts, &token, error))
        return false;
    g_autofree const char **repositories = as_list(opts->repositories), **load_models = as_list(opts->load_models);
    const server_options server = {
        .service = { .repositories = repositories,
                     .control = (control_mode)opts->control,
                     .load_models = load_models,
                     .poll_seconds = opts->poll_seconds,
                     .exit_on_error = opts->exit_on_error,
                     .strict_readiness = opts->strict_readiness,
                     .allow_shared_memory = opts->shared_memory,
                     .token = token,
                     .threads = all->threads,
                     .device = all->device,
                     .backend = all->backend,
                     .precision = all->precision },
        .http = as_port(opts->http),
        .grpc = as_port(opts->grpc),
        .metrics = as_port(opts->metrics),
        .body_bytes = (size_t)opts->body_bytes,
        .transit_bytes = (size_t)opts->transit_mb << 20,
        .stall_ms = (unsigned)(opts->stall_seconds * 1000),
        .connections = (unsigned)opts->connections,
        .exit_seconds = opts->exit_seconds,
    };
    console_hurry(); /* A log that nothing reads must not stop the serving. */
    log_start(console_note);
    json_t *logging =
        json_pack("{sisbsbsbss}", "log_verbose_level", opts->log_verbose, "log_info", opts->log_info, "log_warning",
                  opts->log_warning, "log_error", opts->log_error, "log_format", log_format_name(opts->log_format));
    json_decref(log_settings(logging, NULL));
    json_decref(logging);
    for (guint i = 0; i < opts->ignored->len; i++)
        g_warning("%s is ignored", (const char *)opts->ignored->pdata[i]);
    return server_run(&server, error);
}

const command serve_command = {
    .name = "serve",
    .mask = FOR_SERVE,
    .usage = "--model-repository DIR",
    .summary = "Serves ONNX models to Triton's clients, over HTTP and gRPC, with Prometheus metrics.\n"
               "It listens on loopback unless an address is given.",
    .examples = "Examples:\n"
                "  abreast serve --model-repository models\n"
                "  abreast serve --model-repository models --model-control-mode explicit --load-model yolo\n"
                "  abreast serve --model-repository models --http-address 0.0.0.0 --token-file token",
    .main = serve,
};
