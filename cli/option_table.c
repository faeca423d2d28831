#include "option_table.h"

#include "server/core/service.h"

#define FOR_ALL (FOR_RUNNING | FOR_INSPECT)
#define FOR_RUNNING (FOR_CAMERAS | FOR_INFER | FOR_BENCH | FOR_SERVE)
#define FOR_FRAMES (FOR_CAMERAS | FOR_INSPECT)
#define DEFAULT_VERIFY_INTERVAL 10

const char *options_fit_name(int fit)
{
    static const char *const names[] = { [ABR_FIT_LETTERBOX] = "letterbox",
                                         [ABR_FIT_TOP_LEFT] = "top-left",
                                         [ABR_FIT_STRETCH] = "stretch",
                                         [ABR_FIT_CROP] = "crop" };
    return (size_t)fit < G_N_ELEMENTS(names) ? names[fit] : NULL;
}

const char *options_order_name(int order)
{
    return order == ABR_ORDER_RGB ? "rgb" : order == ABR_ORDER_BGR ? "bgr" : NULL;
}

static const char *layout_name(int layout)
{
    return abr_layout_name((abr_layout)layout);
}

static const char *arrangement_name(int arrangement)
{
    return abr_arrangement_name((abr_arrangement)arrangement);
}

static const char *transport_name(int transport)
{
    static const char *const names[] = { [RTSP_AUTO] = "auto", [RTSP_TCP] = "tcp", [RTSP_UDP] = "udp" };
    return (size_t)transport < G_N_ELEMENTS(names) ? names[transport] : NULL;
}

static const char *control_name(int mode)
{
    static const char *const names[] = {
        [CONTROL_NONE] = "none", [CONTROL_EXPLICIT] = "explicit", [CONTROL_POLL] = "poll"
    };
    return (size_t)mode < G_N_ELEMENTS(names) ? names[mode] : NULL;
}

const char *options_log_format_name(int format)
{
    return format == 0 ? "default" : format == 1 ? "ISO8601" : NULL;
}

/* The designator lets a row leave out the members after its help. */
#define FIELD(member) .offset = offsetof(options, member)

const option option_table[] = {
    { "conf", "SCORE", FOR_CAMERAS, FIELD(confidence), read_real, "Keep objects that score above this (0.25)", 0, 1 },
    { "iou", "OVERLAP", FOR_CAMERAS, FIELD(iou), read_real,
      "Drop a box that overlaps a better one by more (the model's own)", 0, 1 },
    { "max-objects", "N", FOR_CAMERAS, FIELD(max_objects), read_int, "Keep at most N objects a frame", 1, 1e6 },
    { "track", NULL, FOR_RUN, FIELD(track), NULL, "Give each object an id that lasts from frame to frame" },
    { "labels", "FILE", FOR_FRAMES, FIELD(labels), read_text, "Class names, one a line" },
    { "size", "HxW", FOR_CAMERAS, FIELD(size), read_size, "Input size, for a model that leaves it open", 1,
      ABR_MAX_FRAME_SIDE },

    { "sources", "FILE", FOR_RUN, FIELD(source_list), read_text, "More sources, one a line" },
    { "shard", "I/N", FOR_RUN, FIELD(shard), read_shard, "Run only the sources that fall to process I of N, from 0", 0,
      4096 },
    { "config", "FILE", FOR_RUN, FIELD(configs), read_texts, "An nvinfer config file; again for each secondary" },
    { "frames", "N", FOR_RUN, FIELD(frames), read_int, "Stop after N frames per source", 1, G_MAXINT },
    { "frames", "N", FOR_PLAN, FIELD(frames), read_int,
      "Measure on the first N frames of each source (" G_STRINGIFY(DEFAULT_PLAN_FRAMES) ")", 1, 10000 },
    { "preload-limit", "MB", FOR_PLAN, FIELD(preload_limit_mb), read_int,
      "Most memory that those frames may take (" G_STRINGIFY(DEFAULT_PRELOAD_LIMIT_MB) ")", 1, G_MAXINT },
    { "trigger", "HZ", FOR_RUN, FIELD(trigger_hz), read_real, "Replay files as cameras on one trigger", 0.001, 1e6 },
    { "preload", NULL, FOR_RUN, FIELD(preload), NULL, "Decode every frame before running any" },
    { "preload-limit", "MB", FOR_RUN, FIELD(preload_limit_mb), read_int,
      "Most memory that --preload may take (" G_STRINGIFY(DEFAULT_PRELOAD_LIMIT_MB) ")", 1, G_MAXINT },
    { "save", "PATH", FOR_RUN, FIELD(save), read_text, "Draw the boxes: a folder, a video or a picture" },
    { "outputs", "DIR", FOR_RUN, FIELD(outputs), read_text, "Write each frame's output tensors as .npy" },

    { "incremental", "TOLERANCE", FOR_CAMERAS, FIELD(tolerance), read_real, "Compute only what changed; 0 is exact", 0,
      ABR_MAX_TOLERANCE, .implied = ABR_DEFAULT_TOLERANCE },
    { "lifetime", "FRAMES", FOR_CAMERAS, FIELD(lifetime), read_int,
      "The longest that an error can live (" G_STRINGIFY(ABR_DEFAULT_LIFETIME) ")", ABR_MIN_LIFETIME,
      ABR_MAX_LIFETIME },
    { "state-limit", "MB", FOR_CAMERAS, FIELD(state_limit_mb), read_int,
      "Most memory for all cameras' state (1/4 of RAM)", 1, G_MAXINT },
    { "verify", "N", FOR_RUN, FIELD(verify_interval), read_int, "Compare one frame in N with a dense run", 1, G_MAXINT,
      .implied = DEFAULT_VERIFY_INTERVAL },
    { "show-changes", NULL, FOR_RUN, FIELD(show_changes), NULL, "With --save, tint what was computed again" },

    { "deadline-ms", "MS", FOR_PLAN, FIELD(deadline_ms), read_real,
      "The longest from capture to a tick's end (a frame's period)", 0.001, ABR_MAX_DEADLINE_NS / 1e6 },
    { "deadline-ms", "MS[,MS...]", FOR_RUN, FIELD(deadlines_ms), read_reals,
      "The latency to plan for; live frames that cannot meet it are dropped", 0, ABR_MAX_DEADLINE_NS / 1e6 },
    { "priority", "N[,N...]", FOR_RUN, FIELD(priorities), read_ints, "Each camera's share under overload (1)", 1,
      ABR_MAX_PRIORITY },
    { "group", "N[,N...]", FOR_RUN, FIELD(groups), read_ints, "Cameras with one number, not 0, share a trigger", 0,
      G_MAXINT },
    { "arrangement", "NAME", FOR_RUN, FIELD(arrangement), read_word, "auto, per-core, all-cores or batch",
      .word = arrangement_name },
    { "rtsp-transport", "NAME", FOR_CAMERAS, FIELD(rtsp_transport), read_word, "auto, tcp or udp",
      .word = transport_name },
    { "camera-timeout-ms", "MS", FOR_CAMERAS, FIELD(patience.timeout_ms), read_int,
      "Reconnect after this long without a frame; 0 never (" G_STRINGIFY(DEFAULT_TIMEOUT_MS) ")", 0, G_MAXINT },
    { "camera-retry-ms", "MS", FOR_CAMERAS, FIELD(patience.retry_ms), read_int,
      "The longest pause between attempts (" G_STRINGIFY(DEFAULT_RETRY_MS) ")", 1, G_MAXINT },
    { "camera-attempts", "N", FOR_CAMERAS, FIELD(patience.attempts), read_int,
      "Give a camera up after N faults in a row; 0 never", 0, G_MAXINT },
    { "fps", "HZ", FOR_PLAN, FIELD(fps), read_real, "The cameras' frame rate (the sources' own)", 0.001, 1e6 },
    { "cameras", "N", FOR_PLAN, FIELD(cameras), read_int, "The cameras wanted (one for each source)", 1,
      MOST_PLANNED_CAMERAS },

    { "trace", "FILE", FOR_RUN, FIELD(trace), read_text, "Write a timeline for Perfetto" },
    { "report", "FILE.html", FOR_CAMERAS | FOR_BENCH, FIELD(report), read_text,
      "Write a page with the plots and the verdict" },
    { "metrics", "[HOST:]PORT", FOR_RUN, FIELD(metrics), read_text,
      "Serve Prometheus metrics, on loopback unless HOST says" },

    { "layout", "NAME", FOR_FRAMES, FIELD(layout), read_word, "How outputs become objects, or raw for none",
      .word = layout_name },
    { "fit", "HOW", FOR_CAMERAS, FIELD(fit), read_word, "letterbox, top-left, stretch or crop",
      .word = options_fit_name },
    { "channels", "ORDER", FOR_CAMERAS, FIELD(order), read_word, "rgb or bgr", .word = options_order_name },
    { "mean", "A[,B,C]", FOR_CAMERAS, FIELD(mean), read_channels, "Subtract this from pixels, which are 0 to 255", -1e6,
      1e6 },
    { "std", "A[,B,C]", FOR_CAMERAS, FIELD(deviation), read_channels, "Then divide them by this", 1e-6, 1e6 },
    { "pad", "N", FOR_CAMERAS, FIELD(pad), read_real, "Grey level of the padding", 0, 255 },

    { "bayer-stride", "BYTES", FOR_CAMERAS, FIELD(bayer.stride), read_int, "From one row of a Bayer frame to the next",
      1, 1 << 20 },
    { "bayer-shift", "N", FOR_CAMERAS, FIELD(bayer.shift), read_int, "Bits under the sample in each Bayer word", 0, 6 },
    { "black-level", "N", FOR_CAMERAS, FIELD(bayer.black_level), read_real, "The Bayer sample that means no light (0)",
      0, G_MAXUINT16 },
    { "white-balance", "R,G,B", FOR_CAMERAS, FIELD(bayer.gains), read_channels, "Gains for Bayer samples (1)", 0.001,
      65536 },
    { "gamma", "G", FOR_CAMERAS, FIELD(bayer.gamma), read_real,
      "Encode Bayer samples (2.2; 1 with --config or --layout raw)", 1, 4 },

    { "input", "NAME=FILE.npy", FOR_INFER, FIELD(inputs), read_texts, "A tensor; give one for each input",
      .letter = 'i' },
    { "output", "DIR", FOR_INFER, FIELD(output_folder), read_text, "Where to write the outputs", .letter = 'o' },

    { "batch", "N,N...", FOR_BENCH, FIELD(batches), read_ints, "Batch sizes to time (1)", 1, ABR_MAX_DEPTH },
    { "size", "HxW,HxW...", FOR_BENCH, FIELD(sizes), read_sizes, "Input sizes, for a model that leaves them open", 1,
      ABR_MAX_FRAME_SIDE },
    { "runs", "N", FOR_BENCH, FIELD(runs), read_int, "Timed runs of each (as many as fit in 2 s)", 1, 1e7 },
    { "layers", NULL, FOR_BENCH, FIELD(layers), NULL, "Time every step as well" },
    { "json", NULL, FOR_INSPECT | FOR_BENCH | FOR_PLAN, FIELD(json), NULL, "Print JSON" },

    { "model-repository", "DIR", FOR_SERVE, FIELD(serve.repositories), read_texts,
      "A folder of models, laid out as for Triton; again for more" },
    { "model-store", "DIR", FOR_SERVE, FIELD(serve.repositories), read_texts, "The same" },
    { "model-control-mode", "MODE", FOR_SERVE, FIELD(serve.control), read_word, "none, explicit or poll (none)",
      .word = control_name },
    { "load-model", "NAME", FOR_SERVE, FIELD(serve.load_models), read_texts,
      "In explicit mode, load this at the start; * is all" },
    { "repository-poll-secs", "S", FOR_SERVE, FIELD(serve.poll_seconds), read_real,
      "In poll mode, how often to look (15)", 0.01, 1e6 },
    { "exit-on-error", "BOOL", FOR_SERVE, FIELD(serve.exit_on_error), read_truth,
      "Exit if a model fails to load at the start (true)" },
    { "strict-readiness", "BOOL", FOR_SERVE, FIELD(serve.strict_readiness), read_truth,
      "Be ready only while every model is (true)" },
    { "exit-timeout-secs", "S", FOR_SERVE, FIELD(serve.exit_seconds), read_real,
      "How long requests have to finish after SIGTERM (30)", 0, 1e6 },
    { "allow-http", "BOOL", FOR_SERVE, FIELD(serve.http.allowed), read_truth, "Serve HTTP (true)" },
    { "http-address", "HOST", FOR_SERVE, FIELD(serve.http.address), read_text, "On this address (127.0.0.1)" },
    { "http-port", "PORT", FOR_SERVE, FIELD(serve.http.port), read_int, "On this port; 0 is any that is free (8000)", 0,
      G_MAXUINT16 },
    { "allow-grpc", "BOOL", FOR_SERVE, FIELD(serve.grpc.allowed), read_truth, "Serve gRPC (true)" },
    { "grpc-address", "HOST", FOR_SERVE, FIELD(serve.grpc.address), read_text, "On this address (127.0.0.1)" },
    { "grpc-port", "PORT", FOR_SERVE, FIELD(serve.grpc.port), read_int, "On this port; 0 is any that is free (8001)", 0,
      G_MAXUINT16 },
    { "allow-metrics", "BOOL", FOR_SERVE, FIELD(serve.metrics.allowed), read_truth, "Serve metrics (true)" },
    { "metrics-address", "HOST", FOR_SERVE, FIELD(serve.metrics.address), read_text, "On this address (127.0.0.1)" },
    { "metrics-port", "PORT", FOR_SERVE, FIELD(serve.metrics.port), read_int,
      "On this port; 0 is any that is free (8002)", 0, G_MAXUINT16 },
    { "token-file", "FILE", FOR_SERVE, FIELD(serve.token_file), read_text,
      "Ask clients for the bearer token in this file ($ABREAST_TOKEN)" },
    { "token", "TOKEN", FOR_SERVE, FIELD(serve.token), read_text,
      "The same, but other users can read it in the list of processes" },
    { "allow-client-shm", "BOOL", FOR_SERVE, FIELD(serve.shared_memory), read_truth,
      "Let clients register shared memory (false)" },
    { "http-max-input-size", "BYTES", FOR_SERVE, FIELD(serve.body_bytes), read_int,
      "The largest body, after inflation too (256 MiB)", 1, G_MAXINT },
    { "http-transit-limit", "MB", FOR_SERVE, FIELD(serve.transit_mb), read_int,
      "Most memory for all bodies and replies together (1024)", 1, G_MAXINT },
    { "max-connections", "N", FOR_SERVE, FIELD(serve.connections), read_int, "For HTTP, and again for gRPC (1024)", 1,
      1e6 },
    { "stall-timeout-secs", "S", FOR_SERVE, FIELD(serve.stall_seconds), read_real,
      "How long a client may keep the server waiting (30)", 0.01, 1e6 },
    { "log-verbose", "N", FOR_SERVE, FIELD(serve.log_verbose), read_int, "From 1, log every HTTP request (0)", 0,
      G_MAXINT },
    { "log-info", "BOOL", FOR_SERVE, FIELD(serve.log_info), read_truth, "Log events (true)" },
    { "log-warning", "BOOL", FOR_SERVE, FIELD(serve.log_warning), read_truth, "Log warnings (true)" },
    { "log-error", "BOOL", FOR_SERVE, FIELD(serve.log_error), read_truth, "Log errors (true)" },
    { "log-format", "NAME", FOR_SERVE, FIELD(serve.log_format), read_word, "default or ISO8601",
      .word = options_log_format_name },

    { "threads", "N", FOR_RUNNING, FIELD(threads), read_int, "Worker threads (every core allowed)", 1,
      ABR_MAX_THREADS },
    { "backend", "NAME", FOR_ALL, FIELD(backend), read_text,
      "What runs the model: native, or ONNX Runtime as ort[:cpu|cuda|tensorrt|openvino] (native, if it can)" },
    { "provider-options", "NAME=VALUE,...", FOR_ALL & ~FOR_SERVE, FIELD(provider_options), read_text,
      "Options for ONNX Runtime's provider" },
    { "device", "NAME", FOR_ALL & ~FOR_BENCH, FIELD(device), read_text, "Where it runs: cpu, cuda or cuda:N (cpu)" },
    { "precision", "NAME", FOR_ALL & ~FOR_BENCH, FIELD(precision), read_text,
      "Its arithmetic: fp32, or fp16 on a GPU (fp32)" },
    { "device", "NAME,NAME...", FOR_BENCH, FIELD(devices), read_names, "Where it runs: cpu, cuda or cuda:N (cpu)" },
    { "precision", "NAME,NAME...", FOR_BENCH, FIELD(precisions), read_names,
      "Its arithmetic: fp32, or fp16 on a GPU (fp32)" },
    { "pin-limit", "MB", FOR_CAMERAS | FOR_BENCH, FIELD(pin_limit_mb), read_int,
      "Most memory to pin for a GPU's uploads (1/4 of RAM)", 0, G_MAXINT },
    { 0 },
};
