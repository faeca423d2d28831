/* One frame's line of JSON. */
#ifndef PIPELINE_RECORD_H
#define PIPELINE_RECORD_H

#include "pipeline/findings.h"
#include "util/values.h"

/* The most values of a tensor that a line holds. */
#define RECORD_MOST_ELEMENTS 4096

typedef struct {
    int camera;
    int64_t frame, pts_ns;
    const char *file;   /* NULL unless it is a still image. */
    const char *source; /* May be NULL. */
    bool live;
    const char *dropped; /* Why a model that was due did not run; otherwise NULL. */
} record_head;

/* The caller owns the result. `result` gives the times and the outputs, and is NULL for a frame that did not run.
 * An output has its values only if `with_data` is set, and they are few enough. */
json_t *record_create(const record_head *head, const abr_result *result, const GArray *findings, bool with_data);

#endif
