/* Detections as GstAnalytics metadata. GStreamer has had that library since 1.24, so it is opened at run time. */
#ifndef GST_ABREAST_ANALYTICS_H
#define GST_ABREAST_ANALYTICS_H

#include "pipeline/objects.h"

#include <cairo.h>
#include <gst/gst.h>

/* Once, before the other. */
void analytics_open(void);

/* Its entries cannot be removed, so this adds only what `objects` has beyond `before`. `ids` is what the call for
 * `before` returned; both may be NULL. The caller owns the result: each object's entry, or NULL if none was written.
 */
GArray *analytics_write(GstBuffer *buffer, const GArray *objects, const cairo_matrix_t *to_buffer, const GArray *before,
                        const GArray *ids);

#endif
