/* Frames in NVIDIA's memory:NVMM, read in place through libnvbufsurface, which is opened when the first needs it. */
#ifndef GST_INFER_NVMM_H
#define GST_INFER_NVMM_H

#include "util/failure.h"

#include <gst/gst.h>

#define NVMM_FEATURE "memory:NVMM"

bool nvmm_in_caps(const GstCaps *caps);

/* The caller owns the result: the same pixels as ordinary video, which keeps the buffer. If `memory` is then a
 * device's, their addresses are too. */
GstSample *nvmm_map(GstBuffer *buffer, const GstCaps *caps, abr_memory *memory, GError **error);

#endif
