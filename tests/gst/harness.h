/* One abreastinfer with a harness for each camera. Its model finds the red cells of a picture's four by four. */
#ifndef ABR_TESTS_GST_HARNESS_H
#define ABR_TESTS_GST_HARNESS_H

#include "support/test.h"

#include <gst/check/gstharness.h>
#include <gst/video/video.h>
#include <stdbool.h>

#define SIDE 64
#define PERIOD (10 * GST_MSECOND)
#define PATIENCE (30 * GST_SECOND)

typedef struct {
    GstElement *element;
    GstBus *bus;
    GPtrArray *cameras;
} bench;

/* Starts GStreamer with the plugin at $ABREAST_PLUGIN. */
void bench_load_plugin(void);

/* cmocka's fixtures. */
int bench_set_up(void **state);
int bench_tear_down(void **state);
#define ON_BENCH(test) cmocka_unit_test_setup_teardown(test, bench_set_up, bench_tear_down)

/* The bench owns the result, which takes RGB pictures of SIDE by SIDE. */
GstHarness *bench_add(bench *b, int number, bool live);
void bench_remove(bench *b, GstHarness *camera);

/* Waits for an error or a warning. */
void expect_complaint(bench *b, GstMessageType type, const char *part);
/* Passes over events of other types. */
void expect_event(GstHarness *camera, GstEventType type);

/* The caller owns each result. Frame N has cell N % 16 red, and comes after N periods. */
GstCaps *rgb_caps(int side);
GstBuffer *red_cell(int frame, int side);
void push_frames(GstHarness *camera, int first, int count);

/* Of the buffer's AbreastMeta. */
const GstStructure *fields_of(GstBuffer *buffer);
int64_t number_of(GstBuffer *buffer, const char *field);

/* That the buffer has one region, which is that frame's cell. */
GstVideoRegionOfInterestMeta *expect_cell(GstBuffer *buffer, int frame, int side);
void expect_frames(GstHarness *camera, int first, int count);

/* Holds up the buffers of a camera's source pad as a stuck element would: no flush opens it. */
typedef struct gate gate;
gate *gate_close(GstHarness *camera);
void gate_await_buffer(gate *g);
void gate_open(gate *g); /* And frees it. */

#endif
