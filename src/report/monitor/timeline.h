/* Lays what happened in a run out on the tracks of a trace. One thread at a time. */
#ifndef REPORT_MONITOR_TIMELINE_H
#define REPORT_MONITOR_TIMELINE_H

#include "stats.h"
#include "trace_file.h"

typedef struct timeline timeline;

typedef enum {
    EVENT_CAMERA,
    EVENT_RESULT,
    EVENT_LOST,
    EVENT_CONNECTION,
    EVENT_TICK,
    EVENT_SPAN,
    EVENT_GAP,
} event_kind;

typedef struct {
    event_kind kind;
    int camera;
    int64_t at_ns;
    char *text; /* Owned, or NULL: a camera's heading, or why a connection or a frame failed. */
    union {
        const void *stream_context;
        struct {
            frame_times frame;
            abr_result_info info;    /* Without its pointers. */
            const char *outcome;     /* Static; NULL if the frame ran. */
            abr_device_times device; /* All zero unless it ran on a GPU. */
        } result;
        int64_t tick_ns;
        abr_span_info span;
        int64_t missing; /* The events that a gap stands for. */
    };
} timeline_event;

/* The caller owns the result. Borrows `file`. */
timeline *timeline_create(trace_file *file);

/* Writes the spans that still wait for their results. */
void timeline_destroy(timeline *line);

void timeline_add(timeline *line, const timeline_event *event);

#endif
