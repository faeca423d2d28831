#include "job.h"

#include "media/picture.h"
#include "media/pinned.h"
#include "nvmm.h"
#include "pool.h"

job *job_create(setup *s, GstBuffer *buffer)
{
    return g_memdup2(&(job){ setup_ref(s), .buffer = buffer }, sizeof(job));
}

void job_destroy(job *j)
{
    job_unmap(j);
    abr_result_unref(j->result);
    gst_clear_buffer(&j->buffer);
    setup_unref(j->setup);
    g_free(j);
}

static void release_picture(void *pic)
{
    picture_unref(pic);
}

bool job_map(job *j, GstCaps *caps, const bayer_options *bayer, GError **error)
{
    if (nvmm_in_caps(caps))
        return nvmm_map(j->buffer, &j->frame, error);
    g_autoptr(GstSample) sample = gst_sample_new(j->buffer, caps, NULL, NULL);
    picture *pic = picture_create(sample, GST_VIDEO_ORIENTATION_IDENTITY, bayer, error);
    if (!pic)
        return false;
    if (pic->shared && !pool_lent(j->buffer))
        pinning_notice(j->buffer);
    j->frame = picture_frame(pic);
    j->frame.release = release_picture;
    j->frame.owner = pic;
    return true;
}

void job_unmap(job *j)
{
    if (j->frame.release)
        j->frame.release(j->frame.owner);
    j->frame.release = NULL;
}

bool job_has_crops(const job *j)
{
    return j->frame.release && recipe_is_secondary(j->setup->recipe);
}

job_outcome job_submit(job *j, abr_stream *stream, const GArray *findings, int at, GError **error)
{
    /* The job gives the pixels back itself: a worker must not be the one to free a buffer, and with it a model. */
    abr_frame frame = j->frame;
    frame.release = NULL;
    abr_request request = ABR_INIT(abr_request);
    if (!recipe_request(j->setup->recipe, &frame, findings, at, &request))
        return JOB_SKIPPED;
    request.settings = &j->setup->settings;
    request.capture_ns = j->stamp.capture_ns;
    request.user = j;
    abr_error cause;
    if (abr_stream_submit(stream, &request, &cause))
        return JOB_SUBMITTED;
    fail_library(error, &cause);
    return JOB_REFUSED;
}
