/* What travels with a buffer: one GstCustomMeta, whose fields docs/deepstream.md lists. Copies of a buffer share its
 * tensors. Whatever changes a buffer here needs it writable, and stamped. */
#ifndef GST_ABREAST_META_H
#define GST_ABREAST_META_H

#include "media/orientation.h"
#include "pipeline/detections.h"

#include <gst/gst.h>

typedef struct {
    int camera;
    int64_t frame;                         /* Counts the camera's buffers from 0. */
    int64_t capture_ns;                    /* On the clock of abr_now_ns(). */
    GstVideoOrientationMethod orientation; /* Where it was stamped. */
    const char *name;                      /* The camera's, or NULL. Borrowed from whatever the stamp was read from. */
} frame_stamp;

/* Once, before any of the rest. */
void meta_register(void);

/* Gives the buffer its meta. One that has it already keeps the stamp from upstream. */
void meta_stamp(GstBuffer *buffer, const frame_stamp *stamp);
/* False if the buffer has none. */
bool meta_read_stamp(GstBuffer *buffer, frame_stamp *stamp);

/* Says that a model which was due did not run, and why. The first reason stays. */
void meta_mark_dropped(GstBuffer *buffer, const char *reason);
/* Borrowed from the buffer; NULL if it has no such mark. */
const char *meta_dropped(GstBuffer *buffer);

/* Says that `fps` passed the frame by. It counts only while no model has run on it. */
void meta_mark_skipped(GstBuffer *buffer);
bool meta_is_skipped(GstBuffer *buffer);

/* Adds a run's stage times, and its tensors if those are for the user, but not its objects. */
void meta_add_run(GstBuffer *buffer, const model_run *run);
/* Borrowed from the buffer; NULL if it has none. */
abr_result *meta_first_result(GstBuffer *buffer);
/* Whether its tensors are for the user. */
bool meta_first_has_tensors(GstBuffer *buffer);

bool meta_has_objects(GstBuffer *buffer);
/* The caller owns the result, which is empty if the buffer has none. The boxes are upright, and for a frame of that
 * size, whatever scaler lies upstream; with NULL they are as they were written. */
GArray *meta_read_objects(GstBuffer *buffer, const upright_frame *frame);
/* Takes `objects`. Start from meta_read_objects(), and add objects, attributes and track ids, but remove and reorder
 * nothing. Also writes them as GStreamer's own kinds of metadata, which are in the buffer's own pixels. */
void meta_write_objects(GstBuffer *buffer, GArray *objects, const upright_frame *frame);

#endif
