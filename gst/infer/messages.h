/* What the element tells the application. */
#ifndef GST_INFER_MESSAGES_H
#define GST_INFER_MESSAGES_H

#include "job.h"

GST_DEBUG_CATEGORY_EXTERN(infer_debug);
#define GST_CAT_DEFAULT infer_debug

/* The caller owns the result: the message, with the command's options named as properties. */
char *message_text(const GError *error);

/* These do nothing for a pad that has been released. */
void post_camera_error(GstPad *pad, int camera, const GError *error);
void post_flow_error(GstPad *pad, GstFlowReturn flow);
void post_latency(GstPad *pad);
void post_drop(GstPad *pad, const job *j, uint64_t processed, uint64_t dropped);

#endif
