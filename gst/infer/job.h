/* One frame, from its arrival until its metadata is written. */
#ifndef GST_INFER_JOB_H
#define GST_INFER_JOB_H

#include "gst/meta.h"
#include "setup.h"

typedef struct {
    setup *setup;
    GstBuffer *buffer;
    frame_stamp stamp;
    GstClockTime running_time, stream_time;
    GstVideoOrientationMethod orientation;
    bool live;
    bool borrowed;       /* Upstream may have only a few such buffers. */
    size_t bytes;        /* Of the buffer, and of any upright copy. */
    const char *dropped; /* Why it does not run, though it was due; otherwise NULL. */
    int64_t begun_ns;    /* 0 if its time says nothing of the frames to come. */
    abr_frame frame;     /* Upright. Has a release callback while the pixels are mapped. No format if it is not due. */
    bool skipped;        /* By `fps`. */
    abr_detections *detections; /* NULL until it has run. */
} job;

/* The caller owns the result. Takes `buffer`. */
job *job_create(setup *s, GstBuffer *buffer);
void job_destroy(job *j);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(job, job_destroy)

bool job_map(job *j, GstCaps *caps, GError **error);
void job_unmap(job *j);

/* Whether it has yet to run on the objects found upstream. */
bool job_has_crops(const job *j);

/* With the objects that were found upstream. The detections' `user` is the job. */
bool job_submit(job *j, abr_pipeline *pipeline, GError **error);

/* Call it from the pipeline's callback. Returns the job. */
job *job_receive(abr_detections *detections);

/* Writes the metadata on its buffer. Fails if a model did. */
bool job_finish(job *j, GError **error);

#endif
