/* Detections as GstVideoRegionOfInterestMeta. */
#ifndef GST_ABREAST_REGIONS_H
#define GST_ABREAST_REGIONS_H

#include "pipeline/objects.h"

#include <cairo.h>
#include <gst/video/video.h>

/* Replaces those of `before`, which may be NULL, and for which this returned `old_first_id`. Returns the first id: 0,
 * or past the highest of other elements' regions. */
int regions_write(GstBuffer *buffer, const GArray *objects, const cairo_matrix_t *to_buffer, const GArray *before,
                  int old_first_id);

/* Its box in whole pixels of the buffer. */
GstVideoRectangle region_of(const abr_detection *found, const cairo_matrix_t *to_buffer);

#endif
