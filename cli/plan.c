/* abreast plan: finds how many cameras fit, and shows why. */
#include "commands.h"
#include "console.h"
#include "explain/capacity_output.h"
#include "media/pinned.h"
#include "site/camera_list.h"
#include "util/output.h"

static bool print(const capacity *found, bool json, GError **error)
{
    if (json)
        return console_print_json(capacity_as_json(found), error);
    g_autoptr(GString) text = capacity_as_text(found);
    return console_print(text->str, error);
}

static bool plan(const arguments *args, GError **error)
{
    options *opts = args->opts;
    g_autofree char *model = g_path_get_basename(opts->model), *title = g_strconcat("abreast plan ", model, NULL);
    g_autoptr(report) page = NULL;
    if (!camera_list_complete(opts, error) ||
        !output_check_distinct(&(named_path){ "--report", opts->report }, 1, error) ||
        (opts->report && !(page = report_create(opts->report, title, error))))
        return false;
    opts->reconnect.attempts = opts->reconnect.attempts == NOT_GIVEN ? 1 : opts->reconnect.attempts;
    /* --state-limit is for the cameras that are planned, and must not cramp those that measure. */
    options measuring = *opts;
    measuring.state_limit_mb = 0;
    g_autoptr(abr_cascade) cascade = cascade_load(&measuring, NULL, error);
    if (!cascade || !cascade_check_takes_frames(cascade, error))
        return false;
    pinning_serve(cascade->model, opts->pin_limit_mb);
    g_auto(capacity) found = { 0 };
    const bool done = gst_init_check(NULL, NULL, error) && capacity_find(&found, opts, cascade, error) &&
                      print(&found, args->json, error) && (!page || capacity_write_report(&found, page, error));
    pinning_release(cascade->model);
    return done;
}

const command plan_command = {
    .name = "plan",
    .mask = FOR_PLAN,
    .usage = "MODEL SOURCE...",
    .summary = "Measures the model on the first frames of the sources, and predicts the tick of any number of\n"
               "cameras on one trigger, exact and incremental. Says how many fit, how to run them, and what\n"
               "limits them. A SOURCE is as for run; the sources repeat to make up the cameras.",
    .examples = "Examples:\n"
                "  abreast plan yolo11n.onnx door.mp4 --fps 10 --deadline-ms 80\n"
                "  abreast plan yolo11n.onnx rig/*.mp4 --fps 5 --cameras 16 --report plan.html\n"
                "  abreast plan yolo11n.onnx rtsp://camera.example/stream --json",
    .main = plan,
};
