/* Frames in NVIDIA's memory:NVMM, read in place through libnvbufsurface, which is opened when the first needs it. */
#ifndef GST_INFER_NVMM_H
#define GST_INFER_NVMM_H

#include "util/failure.h"

#include <gst/gst.h>

#define NVMM_FEATURE "memory:NVMM"

bool nvmm_in_caps(const GstCaps *caps);

/* Fills `frame`, whose release callback gives the buffer back. */
bool nvmm_map(GstBuffer *buffer, abr_frame *frame, GError **error);

#endif
