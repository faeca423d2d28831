/* Cameras as pairs of request pads, sink_N and src_N. Requesting or releasing either does the same for the other. */
#ifndef GST_INFER_PADS_H
#define GST_INFER_PADS_H

#include "src_pad.h"

void pads_add_templates(GstElementClass *element_class);

/* One of these at a time for an element. The result is borrowed; NULL if that name is taken or has no number. */
GstPad *pads_request(GstElement *element, GstPadDirection direction, const char *name, current_setup_fn *current_setup);
void pads_release(GstElement *element, GstPad *pad);

#endif
