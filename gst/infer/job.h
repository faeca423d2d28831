/* One frame, from its arrival until its metadata is written. */
#ifndef GST_INFER_JOB_H
#define GST_INFER_JOB_H

#include "gst/meta.h"
#include "setup.h"

typedef struct {
    setup *setup;
    GstBuffer *buffer;
    frame_stamp stamp;
    unsigned scene; /* Changes where the frame does not follow on from the one before. */
    GstClockTime running_time, stream_time;
    GstVideoOrientationMethod orientation;
    bool live;
    bool borrowed;       /* Upstream may have only a few such buffers. */
    size_t bytes;        /* Of the buffer, and of any upright copy. */
    const char *dropped; /* Why it does not run, though it was due; otherwise NULL. */
    int64_t begun_ns;    /* 0 if its time says nothing of the frames to come. */
    abr_frame frame;     /* Upright. Has a release callback while the pixels are mapped. No format if it is not due. */
    abr_result *result;  /* Of the whole frame. */
} job;

/* The caller owns the result. Takes `buffer`. */
job *job_create(setup *s, GstBuffer *buffer);
void job_destroy(job *j);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(job, job_destroy)

bool job_map(job *j, GstCaps *caps, GError **error);
void job_unmap(job *j);

/* Whether it has yet to run on the objects found upstream. */
bool job_has_crops(const job *j);

/* Submits the whole frame, or the crop of the finding at `at`. The result's `user` is the job. */
typedef enum { JOB_SUBMITTED, JOB_SKIPPED, JOB_REFUSED } job_outcome;
job_outcome job_submit(job *j, abr_stream *stream, const GArray *findings, int at, GError **error);

#endif
