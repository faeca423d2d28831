#include "sink_pad.h"

#include "media/picture.h"
#include "messages.h"
#include "nvmm.h"
#include "pool.h"
#include "timing.h"

#define MOST_DEPTH 16
#define LEAST_DEPTH 2 /* One frame runs while the next waits, or is uploaded. */
#define NVMM_DEPTH 8  /* A live camera's surfaces are not copied while they wait behind one that runs. */

/* All that changes is under the pad's stream lock. */
typedef struct {
    GstPad *pad, *source;
    int number;
    src_pad *out;
    pad_queue *queue;
    current_setup_fn *current_setup;

    GstCaps *caps;
    GstSegment segment;
    orientation_tags tags;
    int64_t frames;
    abr_tracker *tracker; /* It outlasts a pipeline, so that no id is used again. */

    setup *setup;           /* NULL until the next frame opens a pipeline. */
    abr_pipeline *pipeline; /* NULL for a secondary. */
    GstVideoOrientationMethod orientation;
    bool live;
    bool warm; /* A frame has been mapped since the pipeline opened. */
} sink_pad;

/* Frames that are still running are cancelled, unless they are to `finish`. */
static void close_pipeline(sink_pad *in, bool finish)
{
    if (in->pipeline && finish)
        abr_pipeline_drain(in->pipeline);
    g_clear_pointer(&in->pipeline, abr_pipeline_destroy);
    g_clear_pointer(&in->setup, setup_unref);
}

static bool upstream_is_live(const sink_pad *in)
{
    g_autoptr(GstQuery) query = gst_query_new_latency();
    gboolean live = FALSE;
    if (gst_pad_peer_query(in->pad, query))
        gst_query_parse_latency(query, &live, NULL, NULL);
    return live;
}

/* How many frames of a camera that can wait are worth running at once. */
static int depth_for(const setup *s)
{
    const bool in_turn = s->opts->tolerance != NOT_GIVEN || s->secondary || s->cascade->gpu;
    return in_turn ? LEAST_DEPTH : CLAMP(abr_engine_threads(s->shared->engine), LEAST_DEPTH, MOST_DEPTH);
}

static bool open_pipeline(sink_pad *in, const job *first, GError **error)
{
    setup *s = first->setup;
    /* The pool in use keeps the old model. */
    if (in->setup && in->setup->shared != s->shared)
        gst_pad_push_event(in->pad, gst_event_new_reconfigure());
    close_pipeline(in, true);
    in->live = s->always_live || upstream_is_live(in);
    const bool drops = in->live && s->drops;
    const abr_pipeline_options how = { sizeof how,
                                       src_pad_on_frame,
                                       in->out,
                                       in->number,
                                       .live = drops,
                                       .depth = drops ? 1 : depth_for(s),
                                       .tracker = in->tracker };
    abr_error cause;
    if (!s->secondary && !(in->pipeline = abr_pipeline_create(s->cascade, &how, &cause)))
        return fail_library(error, &cause);
    GST_INFO_OBJECT(in->pad, "%s", drops ? "the newest frame wins" : "every frame runs");
    in->setup = setup_ref(s);
    in->orientation = first->orientation;
    in->warm = false;
    return true;
}

static void describe(const sink_pad *in, GstElement *element, job *j, bool stamped)
{
    const bool timed = in->segment.format == GST_FORMAT_TIME;
    const GstClockTime pts = j->buffer->pts;
    j->running_time = timed ? gst_segment_to_running_time(&in->segment, GST_FORMAT_TIME, pts) : GST_CLOCK_TIME_NONE;
    j->stream_time = timed ? gst_segment_to_stream_time(&in->segment, GST_FORMAT_TIME, pts) : GST_CLOCK_TIME_NONE;
    j->live = in->live && j->setup->drops;
    const int64_t now_ns = abr_now_ns();
    /* A pipeline's first frame waits for its plan. */
    j->begun_ns = in->live && in->warm ? now_ns : 0;
    if (!stamped)
        j->stamp =
            (frame_stamp){ j->setup->first_camera + in->number, in->frames,
                           capture_time(element, j->buffer, in->live ? j->running_time : GST_CLOCK_TIME_NONE, now_ns),
                           j->orientation, options_camera_name(j->setup->opts, in->number) };
}

/* Frames leave in order, so those that do not run wait behind one that does. The camera must get its buffers back. */
static void return_cameras_buffer(const sink_pad *in, job *j)
{
    j->borrowed = j->bytes && !pool_lent(j->buffer) && !nvmm_in_caps(in->caps);
    if (j->borrowed && queue_count_borrowed(in->queue) >= LEAST_DEPTH) {
        j->buffer = pool_copy(j->buffer, j->setup->shared);
        j->borrowed = false;
    }
}

static GstFlowReturn take_in(sink_pad *in, GstElement *element, job *taken, GError **error)
{
    g_autoptr(job) j = taken;
    setup *s = j->setup;
    const bool stamped = meta_read_stamp(j->buffer, &j->stamp);
    j->orientation = orientation_at(in->pad, stamped ? j->stamp.orientation : in->tags.orientation);
    if ((!in->setup || s != in->setup || j->orientation != in->orientation) && !open_pipeline(in, j, error))
        return GST_FLOW_ERROR;
    describe(in, element, j, stamped);
    if (!(j->live ? src_pad_await_room(in->out) : queue_await_room(in->queue, depth_for(s))))
        return GST_FLOW_FLUSHING;
    if (j->live)
        return_cameras_buffer(in, j);
    in->frames++;
    const abr_frame_fate fate =
        in->pipeline ? abr_pipeline_admit(in->pipeline, stream_time_ns(&in->segment, j->buffer)) : ABR_FRAME_RUNS;
    const bool due = fate == ABR_FRAME_RUNS && (in->pipeline || meta_has_objects(j->buffer)),
               runs = due && in->pipeline;
    j->skipped = fate == ABR_FRAME_SKIPPED;
    if (due && !(in->warm = job_map(j, in->caps, error)))
        return GST_FLOW_ERROR;
    if (!queue_add(in->queue, (queue_item){ .job = g_steal_pointer(&j) }, runs))
        return GST_FLOW_FLUSHING;
    if (runs && !job_submit(taken, in->pipeline, error)) {
        queue_withdraw(in->queue, taken);
        job_destroy(taken);
        return GST_FLOW_ERROR;
    }
    src_pad_drop_older_crops(in->out);
    return src_pad_flow(in->out);
}

static GstFlowReturn on_buffer(GstPad *pad, GstObject *element, GstBuffer *buffer)
{
    sink_pad *in = gst_pad_get_element_private(pad);
    g_autoptr(setup) s = in->current_setup(element);
    if (!s || !in->caps) {
        gst_buffer_unref(buffer);
        return s ? GST_FLOW_NOT_NEGOTIATED : GST_FLOW_FLUSHING;
    }
    g_autoptr(GError) error = NULL;
    const GstFlowReturn flow = take_in(in, GST_ELEMENT(element), job_create(s, buffer), &error);
    if (error)
        post_camera_error(pad, s->first_camera + in->number, error);
    return flow;
}

static gboolean stop_flushing(sink_pad *in, GstEvent *event)
{
    /* An application may send this alone, to clear an end of stream. */
    queue_set_flushing(in->queue, true);
    queue_await_idle(in->queue, G_MAXINT64);
    close_pipeline(in, false);
    gst_segment_init(&in->segment, GST_FORMAT_UNDEFINED);
    const gboolean pushed = gst_pad_push_event(in->source, event);
    queue_clear(in->queue, in->source);
    src_pad_reset_flow(in->out);
    queue_set_flushing(in->queue, false);
    return pushed;
}

static void read_caps(sink_pad *in, GstEvent *event)
{
    GstCaps *caps;
    gst_event_parse_caps(event, &caps);
    if (in->caps && !gst_caps_is_equal(caps, in->caps))
        close_pipeline(in, true);
    gst_caps_replace(&in->caps, caps);
}

static gboolean on_event(GstPad *pad, GstObject *element, GstEvent *event)
{
    sink_pad *in = gst_pad_get_element_private(pad);
    if (event->type == GST_EVENT_FLUSH_START)
        queue_set_flushing(in->queue, true);
    if (!GST_EVENT_IS_SERIALIZED(event))
        return gst_pad_push_event(in->source, event);
    g_autoptr(setup) s = in->current_setup(element);
    switch (event->type) {
    case GST_EVENT_FLUSH_STOP:
        in->frames = s && s->recounts_at_flush ? 0 : in->frames;
        return stop_flushing(in, event);
    case GST_EVENT_EOS:
        in->frames = s && s->recounts_at_end ? 0 : in->frames;
        break;
    case GST_EVENT_STREAM_START:
        close_pipeline(in, true);
        src_pad_reset_flow(in->out);
        in->tags = (orientation_tags){ 0 };
        break;
    case GST_EVENT_TAG:
        event = orientation_complete_tag(pad, event);
        orientation_read_tag(&in->tags, event);
        break;
    case GST_EVENT_CAPS:
        read_caps(in, event);
        break;
    case GST_EVENT_SEGMENT:
        gst_event_copy_segment(event, &in->segment);
        break;
    default:
        break;
    }
    queue_await_capacity(in->queue, INT64_MAX);
    return queue_add(in->queue, (queue_item){ .event = event }, false);
}

static gboolean on_query(GstPad *pad, GstObject *element, GstQuery *query)
{
    sink_pad *in = gst_pad_get_element_private(pad);
    if (!GST_QUERY_IS_SERIALIZED(query))
        return gst_pad_query_default(pad, element, query);
    if (!queue_await_empty(in->queue))
        return FALSE;
    const gboolean answered = gst_pad_peer_query(in->source, query);
    g_autoptr(setup) s = query->type == GST_QUERY_ALLOCATION ? in->current_setup(element) : NULL;
    const int live_depth = in->caps && nvmm_in_caps(in->caps) ? NVMM_DEPTH : LEAST_DEPTH;
    if (s)
        pool_propose(query, s, ((s->always_live || upstream_is_live(in)) && s->drops ? live_depth : depth_for(s)) + 1);
    return answered || s;
}

static gboolean activate(GstPad *pad, G_GNUC_UNUSED GstObject *element, GstPadMode mode, gboolean active)
{
    sink_pad *in = gst_pad_get_element_private(pad);
    if (mode != GST_PAD_MODE_PUSH)
        return FALSE;
    queue_set_flushing(in->queue, !active);
    if (active)
        return TRUE;
    GST_PAD_STREAM_LOCK(pad);
    close_pipeline(in, false);
    queue_clear(in->queue, NULL);
    gst_clear_caps(&in->caps);
    gst_segment_init(&in->segment, GST_FORMAT_UNDEFINED);
    in->tags = (orientation_tags){ 0 };
    in->frames = 0;
    GST_PAD_STREAM_UNLOCK(pad);
    return TRUE;
}

static void sink_pad_destroy(void *in)
{
    abr_tracker_destroy(((sink_pad *)in)->tracker);
    gst_object_unref(((sink_pad *)in)->source);
    g_free(in);
}

void sink_pad_attach(GstPad *pad, int number, GstPad *source, src_pad *out, current_setup_fn *current_setup)
{
    sink_pad *in = g_new(sink_pad, 1);
    *in = (sink_pad){ pad,           gst_object_ref(source),         number, out, src_pad_queue(out),
                      current_setup, .tracker = abr_tracker_create() };
    gst_pad_set_element_private(pad, in);
    gst_pad_set_activatemode_function_full(pad, activate, in, sink_pad_destroy);
    gst_pad_set_chain_function(pad, on_buffer);
    gst_pad_set_event_function(pad, on_event);
    gst_pad_set_query_function(pad, on_query);
}
