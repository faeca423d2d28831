/* A camera's source pad, and the thread that finishes its frames and pushes them. Downstream holds up nothing else. */
#ifndef GST_INFER_SRC_PAD_H
#define GST_INFER_SRC_PAD_H

#include "queue.h"

/* Gives a reference to the element's setup, or NULL if it has none. */
typedef setup *current_setup_fn(GstObject *element);

/* It belongs to its pad. */
typedef struct src_pad src_pad;

src_pad *src_pad_attach(GstPad *pad, current_setup_fn *current_setup);
pad_queue *src_pad_queue(src_pad *out);

/* Makes deactivating the pad return even if downstream blocks. The thread then ends when its push does. */
void src_pad_abandon(src_pad *out);

/* What downstream last said of a buffer. */
GstFlowReturn src_pad_flow(src_pad *out);
void src_pad_reset_flow(src_pad *out);

/* The callback of a detector's pipeline, whose jobs are running in the queue. Its context is the source pad. */
void src_pad_on_frame(abr_detections *detections, void *context);

/* For a live camera's frame: waits only if downstream is stuck, or no more can be held. False if it is flushing. */
bool src_pad_await_room(src_pad *out);

/* Call it after adding a frame. If a secondary is busy, the newest that waits for it replaces the older. */
void src_pad_drop_older_crops(src_pad *out);

#endif
