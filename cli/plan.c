/* abreast plan: finds how many cameras fit, and shows why. */
#include "commands.h"
#include "console.h"
#include "site/plan/output.h"

#include <unistd.h>

static bool print(const capacity *found, bool json, GError **error)
{
    if (json)
        return console_print_json(capacity_as_json(found), error);
    g_autoptr(GString) text = capacity_as_text(found);
    return console_print(text->str, error);
}

static bool plan(const arguments *args, GError **error)
{
    g_auto(capacity) found = { 0 };
    if (capacity_find(&found, args->opts, error))
        return print(&found, args->json, error) && capacity_write_report(&found, error);
    if (found.preloaded.stuck) {
        console_complain("%s", (*error)->message);
        _exit(failure_status(*error));
    }
    return false;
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
