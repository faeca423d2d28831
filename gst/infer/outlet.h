/* A camera's source pad, and the thread that finishes its frames and pushes them. Downstream holds up nothing else. */
#ifndef GST_INFER_OUTLET_H
#define GST_INFER_OUTLET_H

#include "backlog.h"

/* Gives a reference to the element's setup, or NULL if it has none. */
typedef setup *current_setup_fn(GstObject *element);

/* It belongs to its pad. */
typedef struct outlet outlet;

outlet *outlet_attach(GstPad *pad, current_setup_fn *current_setup);
backlog *outlet_backlog(outlet *out);

/* Makes deactivating the pad return even if downstream blocks. The thread then ends when its push does. */
void outlet_abandon(outlet *out);

/* What downstream last said of a buffer. */
GstFlowReturn outlet_flow(outlet *out);
void outlet_reset_flow(outlet *out);

/* The callback of a detector's pipeline, whose jobs are running in the backlog. Its context is the outlet. */
void outlet_on_frame(abr_detections *detections, void *context);

/* For a live camera's frame: waits only if downstream is stuck, or no more can be held. False if it is flushing. */
bool outlet_await_room(outlet *out);

/* Call it after adding a frame. If a secondary is busy, the newest that waits for it replaces the older. */
void outlet_shed(outlet *out);

#endif
