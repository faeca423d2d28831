/* abreast run: runs the rig until it ends or a signal stops it. */
#include "commands.h"
#include "console.h"
#include "summary.h"
#include "util/await.h"
#include "util/listener.h"

#include <glib-unix.h>
#include <unistd.h>

/* timeout(1) sends its signal twice, to the process and to its group, and that is one request. */
#define SAME_SIGNAL_MS 200

/* This brings back the default actions, so another signal ends the process at once. */
static gboolean stop_listening(gpointer stop)
{
    while (g_source_remove_by_user_data(stop))
        continue;
    return G_SOURCE_REMOVE;
}

static gboolean on_signal(gpointer stop)
{
    console_hurry();
    g_cancellable_cancel(stop);
    g_timeout_add(SAME_SIGNAL_MS, stop_listening, stop);
    return G_SOURCE_CONTINUE;
}

static gpointer dispatch_signals(gpointer loop)
{
    g_main_loop_run(loop);
    return NULL;
}

/* For the rest of the process, so that a signal cannot cut an output short; and on a thread that writes nothing, since
 * a stalled reader would hold it up. */
static void listen_for_signals(GCancellable *stop)
{
    g_unix_signal_add(SIGINT, on_signal, g_object_ref(stop));
    g_unix_signal_add(SIGTERM, on_signal, stop);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* As it is under nohup. */
        g_unix_signal_add(SIGHUP, on_signal, stop);
    g_thread_unref(g_thread_new("signals", dispatch_signals, g_main_loop_new(NULL, FALSE)));
}

/* With --metrics it is a service, which would only be started again if it ended. */
static bool stand_by(const options *opts, watch *w, const loaded_model *loaded)
{
    g_autoptr(GCancellable) stop = g_cancellable_new();
    watch_start(w, loaded);
    listen_for_signals(stop);
    console_complain("no source falls to shard %d of %d", opts->shard.index, opts->shard.count);
    if (opts->metrics)
        await(-1, NEVER, stop);
    return true;
}

static bool run_watched(const options *opts, watch *w, bool *stuck, GError **error)
{
    g_auto(loaded_model) loaded = { 0 };
    if (!load_model_watched(&loaded, opts, watch_span_listener(w), w, error))
        return false;
    if (loaded.info->frame_problem)
        return fail(error, "%s: %s", opts->model, loaded.info->frame_problem);
    if (!*opts->sources)
        return stand_by(opts, w, &loaded);
    if (!gst_init_check(NULL, NULL, error))
        return false;

    rig *r = rig_create(opts, &loaded, w);
    listen_for_signals(r->run.stop);
    rig_run(r, summary_show_progress);
    console_progress(0, NULL);
    const bool done = rig_finish(r, error);
    const bool summed_up = !*error && summary_print(r, error);
    *stuck = r->stuck;
    rig_destroy(r);
    return done && summed_up;
}

static bool run(const options *opts, GError **error)
{
    allow_descriptors(); /* An RTSP camera takes about 16, and GLib aborts when there are no more. */
    watch *w = watch_create(opts, error);
    bool stuck = false;
    const bool done = w && run_watched(opts, w, &stuck, error);
    watch_destroy(w);
    if (!stuck)
        return done;
    /* Every output is complete, and the libraries' destructors must not run beside a thread that still uses them. */
    if (*error)
        console_complain("%s", (*error)->message);
    _exit(done ? STATUS_DONE : *error ? failure_status(*error) : STATUS_FAILED);
}

const command run_command = {
    .name = "run",
    .mask = FOR_RUN,
    .usage = "MODEL SOURCE...",
    .summary = "Runs the model on every frame of every source. Prints a line of JSON for each frame on\n"
               "standard output, and a table of latencies on standard error.\n"
               "\n"
               "A SOURCE is a video, an image, a folder of images, a URI, a /dev/video* device or\n"
               "gst:PIPELINE. Each is one camera, numbered from 0. A live camera runs only its newest\n"
               "frame, and is connected again if it fails or is silent for 10 s.\n"
               "\n"
               "With --config, MODEL may be left out. One that ends in .onnx replaces the file's onnx-file.",
    .examples = "Examples:\n"
                "  abreast run yolo11n.onnx door.mp4 yard.mp4 > objects.jsonl\n"
                "  abreast run yolo11n.onnx photos --conf 0.5 --save annotated\n"
                "  abreast run yolo11n.onnx /dev/video0 rtsp://camera.example/stream\n"
                "  abreast run yolo11n.onnx rig/*.mp4 --trigger 10 --preload --frames 100\n"
                "  abreast run yolo11n.onnx rig/*.mp4 --incremental --verify\n"
                "  abreast run yolo11n.onnx door.mp4 --incremental=0.03 --save door-changes.mp4 --show-changes\n"
                "  abreast run yolo11n.onnx --sources cameras.txt --shard 0/3\n"
                "  abreast run --config detector.txt --config classifier.txt door.mp4\n"
                "  abreast run depth.onnx 'gst:videotestsrc' --frames 5 --layout raw --outputs tensors",
    .main = run,
};
