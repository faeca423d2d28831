/* Pins GStreamer's buffers. Safe from any thread. */
#ifndef MEDIA_PINNED_H
#define MEDIA_PINNED_H

#include "util/pinned.h"

#include <gst/gst.h>

/* Pins the memory of `buffer` that has been here before, as a pool's has, for as long as that memory lives. */
void pinning_notice(GstBuffer *buffer);

#endif
