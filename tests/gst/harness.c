#include "harness.h"

void bench_load_plugin(void)
{
    gst_init(NULL, NULL);
    /* By name, since GStreamer's scanner cannot load a sanitized plugin. */
    g_autoptr(GError) error = NULL;
    g_autoptr(GstPlugin) plugin = gst_plugin_load_file(g_getenv("ABREAST_PLUGIN"), &error);
    if (!plugin)
        g_error("%s", error ? error->message : "ABREAST_PLUGIN is not set");
}

int bench_set_up(void **state)
{
    bench *b = *state = g_new(bench, 1);
    *b = (bench){ gst_element_factory_make("abreastinfer", NULL), gst_bus_new(), g_ptr_array_new() };
    require(b->element);
    gst_object_ref_sink(b->element);
    gst_element_set_bus(b->element, b->bus);
    g_object_set(b->element, "model", "colours.onnx", NULL);
    return 0;
}

int bench_tear_down(void **state)
{
    g_autofree bench *b = *state;
    while (b->cameras->len)
        bench_remove(b, b->cameras->pdata[0]);
    gst_element_set_state(b->element, GST_STATE_NULL);
    g_autoptr(GstMessage) unexpected = gst_bus_pop_filtered(b->bus, GST_MESSAGE_ERROR);
    gst_bus_set_flushing(b->bus, TRUE);
    gst_object_unref(b->bus);
    gst_object_unref(b->element);
    g_ptr_array_unref(b->cameras);
    return unexpected != NULL;
}

GstHarness *bench_add(bench *b, int number, bool live)
{
    g_autofree char *sink = g_strdup_printf("sink_%d", number), *source = g_strdup_printf("src_%d", number);
    GstHarness *camera = gst_harness_new_with_element(b->element, sink, source);
    g_ptr_array_add(b->cameras, camera);
    gst_harness_set_live(camera, live);
    gst_harness_set_src_caps(camera, rgb_caps(SIDE));
    return camera;
}

void bench_remove(bench *b, GstHarness *camera)
{
    g_ptr_array_remove(b->cameras, camera);
    gst_harness_teardown(camera);
}

void expect_complaint(bench *b, GstMessageType type, const char *part)
{
    g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(b->bus, PATIENCE, type);
    require(message);
    g_autoptr(GError) error = NULL;
    (type == GST_MESSAGE_ERROR ? gst_message_parse_error : gst_message_parse_warning)(message, &error, NULL);
    assert_mentions(error->message, part);
}

void expect_event(GstHarness *camera, GstEventType type)
{
    for (;;) {
        g_autoptr(GstEvent) event = gst_harness_pull_event(camera);
        require(event);
        if (event->type == type)
            return;
    }
}

GstCaps *rgb_caps(int side)
{
    return gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, "RGB", "width", G_TYPE_INT, side, "height",
                               G_TYPE_INT, side, "framerate", GST_TYPE_FRACTION, 100, 1, NULL);
}

GstBuffer *red_cell(int frame, int side)
{
    const size_t bytes = (size_t)side * side * 3;
    uint8_t *pixels = g_malloc0(bytes);
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++)
            pixels[(y * side + x) * 3] = y * 4 / side * 4 + x * 4 / side == frame % 16 ? 255 : 0;
    GstBuffer *buffer = gst_buffer_new_wrapped(pixels, bytes);
    buffer->pts = frame * PERIOD;
    return buffer;
}

void push_frames(GstHarness *camera, int first, int count)
{
    for (int frame = first; frame < first + count; frame++)
        assert_int_equal(gst_harness_push(camera, red_cell(frame, SIDE)), GST_FLOW_OK);
}

const GstStructure *fields_of(GstBuffer *buffer)
{
    require(buffer);
    GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, "AbreastMeta");
    require(meta);
    return gst_custom_meta_get_structure(meta);
}

int64_t number_of(GstBuffer *buffer, const char *field)
{
    GValue number = G_VALUE_INIT;
    require(g_value_transform(gst_structure_get_value(fields_of(buffer), field), g_value_init(&number, G_TYPE_INT64)));
    return g_value_get_int64(&number);
}

GstVideoRegionOfInterestMeta *expect_cell(GstBuffer *buffer, int frame, int side)
{
    require(buffer);
    assert_int_equal(gst_buffer_get_n_meta(buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), 1);
    GstVideoRegionOfInterestMeta *region = gst_buffer_get_video_region_of_interest_meta_id(buffer, 0);
    require(region);
    assert_int_equal(region->x, frame % 4 * side / 4);
    assert_int_equal(region->y, frame % 16 / 4 * side / 4);
    assert_int_equal(region->w, side / 4);
    assert_int_equal(region->h, side / 4);
    return region;
}

void expect_frames(GstHarness *camera, int first, int count)
{
    for (int frame = first; frame < first + count; frame++) {
        g_autoptr(GstBuffer) buffer = gst_harness_pull(camera);
        expect_cell(buffer, frame, SIDE);
        assert_int_equal(buffer->pts, frame * PERIOD);
    }
}

struct gate {
    GMutex lock;
    GCond changed;
    bool reached, open;
};

static GstPadProbeReturn hold_up(G_GNUC_UNUSED GstPad *pad, G_GNUC_UNUSED GstPadProbeInfo *info, void *data)
{
    gate *g = data;
    g_mutex_lock(&g->lock);
    g->reached = true;
    g_cond_broadcast(&g->changed);
    while (!g->open)
        g_cond_wait(&g->changed, &g->lock);
    g_mutex_unlock(&g->lock);
    return GST_PAD_PROBE_OK;
}

gate *gate_close(GstHarness *camera)
{
    gate *g = g_atomic_rc_box_new0(gate);
    g_autoptr(GstPad) source = gst_pad_get_peer(camera->sinkpad);
    gst_pad_add_probe(source, GST_PAD_PROBE_TYPE_BUFFER, hold_up, g_atomic_rc_box_acquire(g), g_atomic_rc_box_release);
    return g;
}

void gate_await_buffer(gate *g)
{
    g_mutex_lock(&g->lock);
    while (!g->reached)
        g_cond_wait(&g->changed, &g->lock);
    g_mutex_unlock(&g->lock);
}

void gate_open(gate *g)
{
    g_mutex_lock(&g->lock);
    g->open = true;
    g_cond_broadcast(&g->changed);
    g_mutex_unlock(&g->lock);
    g_atomic_rc_box_release(g);
}
