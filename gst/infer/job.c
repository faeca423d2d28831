#include "job.h"

#include "media/picture.h"
#include "media/pinned.h"
#include "nvmm.h"
#include "pool.h"

job *job_create(setup *s, GstBuffer *buffer)
{
    return g_memdup2(&(job){ setup_ref(s), .buffer = buffer, .bytes = gst_buffer_get_size(buffer) }, sizeof(job));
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

bool job_map(job *j, GstCaps *caps, GError **error)
{
    const bool nvmm = nvmm_in_caps(caps);
    abr_memory memory = ABR_MEMORY_HOST;
    g_autoptr(GstSample) sample =
        nvmm ? nvmm_map(j->buffer, caps, &memory, error) : gst_sample_new(j->buffer, caps, NULL, NULL);
    if (!sample)
        return false;
    if (memory != ABR_MEMORY_HOST && j->orientation != GST_VIDEO_ORIENTATION_IDENTITY)
        return fail(error,
                    "its frames are tagged as rotated, and lie in a GPU's own memory, where they cannot be turned: "
                    "set flip-method, or nvbuf-memory-type=3, on an nvvideoconvert before this element");
    picture *pic = picture_create(sample, j->orientation, &j->setup->bayer, error);
    if (!pic)
        return false;
    if (!pic->shared)
        j->bytes += gst_buffer_get_size(pic->video.buffer);
    else if (!nvmm && !pool_lent(j->buffer))
        pinning_notice(j->buffer);
    j->frame = picture_frame(pic);
    j->frame.memory = memory;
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
    return recipe_is_secondary(j->setup->recipe) && j->frame.release && !j->dropped;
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
