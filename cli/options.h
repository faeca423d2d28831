/* The command line, read and checked. The options themselves are in option_table.c. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "media/bayer.h"
#include "media/capture/rtsp.h"
#include "pipeline/nvinfer/config.h"
#include "util/failure.h"

typedef enum { FOR_RUN = 1, FOR_INFER = 2, FOR_INSPECT = 4, FOR_BENCH = 8, FOR_PLAN = 16, FOR_SERVE = 32 } command_mask;

#define MOST_PLANNED_CAMERAS 1024

/* How long a live camera is waited for. All have defaults. */
typedef struct {
    int timeout_ms; /* For a frame. 0: for ever. */
    int retry_ms;   /* The longest pause between attempts to connect. */
    int attempts;   /* The faults in a row, with no frame between them, that end a camera. 0: no limit. */
} patience_options;

typedef struct {
    int index, count;
} shard_options;

typedef struct {
    int allowed, port;
    char *address;
} port_options;

/* Those of `serve`. Numbers and truths have defaults. */
typedef struct {
    GPtrArray *repositories, *load_models; /* Of strings. */
    GPtrArray *ignored;                    /* The names of Triton's flags that were given, and do nothing here. */
    int control;                           /* A control_mode. */
    double poll_seconds, exit_seconds, stall_seconds;
    int exit_on_error, strict_readiness, shared_memory;
    port_options http, grpc, metrics;
    int body_bytes, transit_mb, connections;
    char *token, *token_file;
    int log_verbose, log_info, log_warning, log_error, log_format;
} serve_options;

/* A field that was not given is zero, except where noted. */
typedef struct {
    command_mask command;
    GPtrArray *for_run; /* Of strings: "--name=value" for each option given whose value `run` reads the same way. */

    char *help;        /* The text to show in place of doing anything. */
    GStrv words;       /* What is not an option. */
    const char *model; /* The first word, or a config's. */

    char *source_list;
    shard_options shard;
    int listed_cameras;  /* The other words, and the lines of `source_list`. */
    GStrv sources;       /* Those of them that fall to this shard. */
    int *camera_numbers; /* Each source's place among all that are listed, which is what users see. */

    GPtrArray *configs;      /* Of paths. */
    nvinfer_config *primary; /* NULL without --config. Otherwise empty, if all the files are secondaries'. */
    GPtrArray *secondaries;  /* Of nvinfer_config. */

    char *backend, *provider_options, *device, *precision, *labels;
    int threads;
    int layout; /* An abr_layout. */

    double confidence, iou, pad; /* NOT_GIVEN. */
    int fit, order;              /* An abr_fit and an abr_order, or NOT_GIVEN. */
    int max_objects;
    bool track;
    GArray *size, *mean, *deviation; /* Of double: two, three and three. */

    int frames; /* Has a default in `plan`. */
    bool preload;
    double trigger_hz;
    int preload_limit_mb; /* Has a default. */
    int pin_limit_mb;     /* NOT_GIVEN. */
    char *save, *outputs;
    bayer_options bayer;

    double tolerance; /* NOT_GIVEN without --incremental. */
    int lifetime, state_limit_mb, verify_interval;
    bool show_changes;

    GArray *deadlines_ms, *priorities, *groups; /* Of double: one for all cameras, or one for each. */
    char *trace, *report, *metrics;
    int arrangement;    /* An abr_arrangement. */
    int rtsp_transport; /* An rtsp_transport. */
    patience_options patience;

    double fps, deadline_ms;
    int cameras;

    GPtrArray *inputs; /* Of strings. */
    char *output_folder;

    GArray *batches, *sizes; /* Of double. A size is two: the height and the width. */
    GStrv devices, precisions;
    int runs;
    bool layers, json;

    serve_options serve;
} options;

typedef struct {
    const char *name;
    command_mask mask;
    const char *usage, *summary, *examples;
    /* Returns false with `error` unset if it has already said what went wrong. */
    bool (*main)(const options *opts, GError **error);
} command;

/* `arguments` starts with the command's name. Clear `opts` afterwards, whether this succeeds or not. */
bool options_parse(options *opts, const command *cmd, char **arguments, GError **error);
void options_clear(options *opts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(options, options_clear)

/* That camera number's value of --deadline-ms, --priority or --group; 0 if it was not given. */
double options_for_camera(const GArray *values, int camera);

/* The words that --fit, --channels and --log-format take; NULL past the last. */
const char *options_fit_name(int fit);
const char *options_order_name(int order);
const char *options_log_format_name(int format);

#endif
