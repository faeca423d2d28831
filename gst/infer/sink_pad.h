/* A camera's sink pad: it hands frames to the engine, and everything in order to the camera's src_pad. */
#ifndef GST_INFER_SINK_PAD_H
#define GST_INFER_SINK_PAD_H

#include "src_pad.h"

/* What this makes belongs to `pad`, and keeps a reference to `source`, the pad that has `out`. */
void sink_pad_attach(GstPad *pad, int number, GstPad *source, src_pad *out, current_setup_fn *current_setup);

#endif
