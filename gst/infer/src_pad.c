#include "src_pad.h"

#include "messages.h"
#include "timing.h"

#include <stdatomic.h>

#define PATIENCE_NS ((int64_t)GST_SECOND) /* With downstream: as long as a queue element lasts. */
#define ABANDON_AFTER_US (100 * G_TIME_SPAN_MILLISECOND)

struct src_pad {
    GstPad *pad;
    current_setup_fn *current_setup;
    pad_queue *queue;
    GThread *thread;
    atomic_bool abandoned, cropping;
    _Atomic GstFlowReturn flow;
    _Atomic int64_t pipeline_latency_ns;
    _Atomic uint64_t processed, dropped;
    latency_window latencies; /* Under the pad's object lock. */
};

static void measure(src_pad *out, const job *j)
{
    if (!j->begun_ns)
        return;
    GST_OBJECT_LOCK(out->pad);
    const bool changed = latency_window_add(&out->latencies, abr_now_ns() - j->begun_ns);
    GST_OBJECT_UNLOCK(out->pad);
    if (changed)
        post_latency(out->pad);
}

bool src_pad_await_room(src_pad *out)
{
    /* A sink that keeps to the clock holds each frame for up to the pipeline's latency, and is not behind for that. */
    return queue_await_capacity(out->queue, out->cropping ? INT64_MAX : out->pipeline_latency_ns + PATIENCE_NS);
}

void src_pad_drop_older_crops(src_pad *out)
{
    if (out->cropping)
        queue_drop_older_crops(out->queue, "replaced");
}

void src_pad_on_frame(abr_detections *detections, void *context)
{
    src_pad *out = context;
    job *j = job_receive(detections);
    const abr_result_info *info = abr_result_describe(detections->info.result);
    if (info->device && info->device->unpinned)
        GST_INFO_OBJECT(out->pad, "frame %" G_GINT64_FORMAT " is not pinned, and so uploads slowly", j->stamp.frame);
    if (!info->error)
        measure(out, j);
    queue_ready(out->queue, j);
}

/* A secondary has no detector whose thread could run it, so the pushing thread does. */
typedef struct {
    setup *setup;
    abr_pipeline *pipeline;
} secondary;

static void secondary_close(secondary *crops)
{
    g_clear_pointer(&crops->pipeline, abr_pipeline_destroy);
    g_clear_pointer(&crops->setup, setup_unref);
}

static void on_crops(abr_detections *detections, G_GNUC_UNUSED void *context)
{
    job_receive(detections);
}

static bool run_crops(secondary *crops, job *j, GError **error)
{
    const abr_pipeline_options how = { sizeof how, on_crops, .camera = j->stamp.camera };
    abr_error cause;
    if (!crops->pipeline && !(crops->pipeline = abr_pipeline_create(j->setup->cascade, &how, &cause)))
        return fail_library(error, &cause);
    crops->setup = crops->setup ? crops->setup : setup_ref(j->setup);
    return job_submit(j, crops->pipeline, error);
}

static GstFlowReturn push_frame(src_pad *out, secondary *second, job *taken)
{
    g_autoptr(job) j = taken;
    g_autoptr(GError) error = NULL;
    const bool crops = job_has_crops(j);
    if (crops && j->begun_ns)
        j->begun_ns = abr_now_ns();
    if (second->setup && second->setup != j->setup)
        secondary_close(second);
    out->cropping = crops;
    const bool finished = (!crops || run_crops(second, j, &error)) && job_finish(j, &error);
    out->cropping = false;
    if (!finished) {
        post_camera_error(out->pad, j->stamp.camera, error);
        return GST_FLOW_ERROR;
    }
    if (crops)
        measure(out, j);
    if (j->dropped)
        post_drop(out->pad, j, out->processed, ++out->dropped);
    else
        out->processed++;
    return gst_pad_push(out->pad, g_steal_pointer(&j->buffer));
}

static void push_event(src_pad *out, GstEvent *event)
{
    /* Upstream has sent its last buffer, so it cannot learn of this. */
    const GstFlowReturn flow = out->flow;
    if (event->type == GST_EVENT_EOS && (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED))
        post_flow_error(out->pad, flow);
    if (event->type == GST_EVENT_STREAM_START || event->type == GST_EVENT_SEGMENT)
        src_pad_reset_flow(out);
    gst_pad_push_event(out->pad, event);
}

static void *deliver(void *data)
{
    g_autoptr(GstPad) pad = data;
    src_pad *out = gst_pad_get_element_private(pad);
    secondary second = { 0 };
    for (queue_item p; queue_take(out->queue, &p);) {
        if (p.event)
            push_event(out, p.event);
        else
            out->flow = push_frame(out, &second, p.job);
    }
    secondary_close(&second);
    return NULL;
}

/* A pad's own task would hold the stream lock while it is blocked, and the pad could then never be released. */
static gboolean activate(GstPad *pad, G_GNUC_UNUSED GstObject *element, GstPadMode mode, gboolean active)
{
    src_pad *out = gst_pad_get_element_private(pad);
    if (mode != GST_PAD_MODE_PUSH)
        return FALSE;
    queue_set_flushing(out->queue, !active);
    queue_stop(out->queue, !active);
    if (active) {
        src_pad_reset_flow(out);
        out->processed = out->dropped = 0;
        out->thread = g_thread_new("abreast-push", deliver, gst_object_ref(pad));
    } else if (out->abandoned && !queue_await_idle(out->queue, g_get_monotonic_time() + ABANDON_AFTER_US)) {
        g_clear_pointer(&out->thread, g_thread_unref);
    } else if (out->thread) {
        g_thread_join(g_steal_pointer(&out->thread));
    }
    return TRUE;
}

static gboolean on_query(GstPad *pad, GstObject *element, GstQuery *query)
{
    src_pad *out = gst_pad_get_element_private(pad);
    const gboolean answered = gst_pad_query_default(pad, element, query);
    g_autoptr(setup) s = answered && query->type == GST_QUERY_LATENCY ? out->current_setup(element) : NULL;
    if (!s)
        return answered;
    GST_OBJECT_LOCK(pad);
    const GstClockTime own = out->latencies.count ? out->latencies.latency_ns : s->trial_ns;
    GST_OBJECT_UNLOCK(pad);
    gboolean live;
    GstClockTime least, most;
    gst_query_parse_latency(query, &live, &least, &most);
    /* Where frames may be dropped, upstream need not wait for the model. */
    const bool unbounded = (live && s->drops) || !GST_CLOCK_TIME_IS_VALID(most);
    gst_query_set_latency(query, live, least + own, unbounded ? GST_CLOCK_TIME_NONE : most + own);
    return TRUE;
}

static gboolean on_event(GstPad *pad, GstObject *element, GstEvent *event)
{
    src_pad *out = gst_pad_get_element_private(pad);
    if (event->type == GST_EVENT_LATENCY) {
        GstClockTime latency;
        gst_event_parse_latency(event, &latency);
        out->pipeline_latency_ns = (int64_t)latency;
    }
    /* A new link sends this, and upstream must not then be told that there is none. */
    if (event->type == GST_EVENT_RECONFIGURE)
        atomic_compare_exchange_strong(&out->flow, &(GstFlowReturn){ GST_FLOW_NOT_LINKED }, GST_FLOW_OK);
    return gst_pad_event_default(pad, element, event);
}

static void src_pad_destroy(void *out)
{
    queue_destroy(((src_pad *)out)->queue);
    g_free(out);
}

src_pad *src_pad_attach(GstPad *pad, current_setup_fn *current_setup)
{
    src_pad *out = g_new0(src_pad, 1);
    out->pad = pad;
    out->current_setup = current_setup;
    out->queue = queue_create();
    gst_pad_set_element_private(pad, out);
    gst_pad_set_activatemode_function_full(pad, activate, out, src_pad_destroy);
    gst_pad_set_query_function(pad, on_query);
    gst_pad_set_event_function(pad, on_event);
    return out;
}

pad_queue *src_pad_queue(src_pad *out)
{
    return out->queue;
}

void src_pad_abandon(src_pad *out)
{
    out->abandoned = true;
}

GstFlowReturn src_pad_flow(src_pad *out)
{
    return out->flow;
}

void src_pad_reset_flow(src_pad *out)
{
    out->flow = GST_FLOW_OK;
}
