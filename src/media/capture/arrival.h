/* When a frame came off the network. A jitter buffer's own timestamps are an estimate, which starts from the first
 * packet's delay and takes seconds to correct. */
#ifndef MEDIA_CAPTURE_ARRIVAL_H
#define MEDIA_CAPTURE_ARRIVAL_H

#include <gst/gst.h>
#include <stdint.h>

/* Marks each RTP packet as it enters any jitter buffer that the pipeline has or makes later. Call it before it runs. */
void arrival_mark_packets(GstElement *pipeline);

/* When the first packet of a decoded frame arrived, on the clock of abr_now_ns(); 0 if the frame bears no mark. */
int64_t arrival_ns(GstBuffer *frame);

#endif
