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
    abr_detections_unref(j->detections);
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
    picture *pic = picture_create(sample, j->orientation, &j->setup->cascade->bayer, error);
    if (!pic)
        return false;
    if (!pic->shared)
        j->bytes += gst_buffer_get_size(pic->video.buffer);
    else if (!nvmm && !pool_lent(j->buffer))
        pinning_notice(j->buffer);
    j->frame = pic->frame;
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
    return j->setup->secondary && j->frame.release && !j->dropped;
}

static upright_frame upright_of(const job *j)
{
    return (upright_frame){ j->frame.width, j->frame.height, j->orientation };
}

bool job_submit(job *j, abr_pipeline *pipeline, GError **error)
{
    /* The job gives the pixels back itself: a worker must not be the one to free a buffer, and with it a model. */
    abr_frame frame = j->frame;
    frame.release = NULL;
    const upright_frame upright = upright_of(j);
    const abr_pipeline_input input = { sizeof input, &frame, j->stamp.frame, .capture_ns = j->stamp.capture_ns,
                                       .user = j };
    abr_error cause;
    return pipeline_submit(pipeline, &input, meta_read_objects(j->buffer, &upright), &cause) ||
           fail_library(error, &cause);
}

job *job_receive(abr_detections *detections)
{
    job *j = detections->info.user;
    job_unmap(j);
    j->dropped = detections->info.dropped;
    j->detections = j->dropped ? NULL : abr_detections_ref(detections);
    return j;
}

bool job_finish(job *j, GError **error)
{
    const abr_detections *found = j->detections;
    if (found && found->info.error)
        return fail_library(error, found->info.error);
    job_unmap(j);
    j->buffer = gst_buffer_make_writable(j->buffer);
    meta_stamp(j->buffer, &j->stamp);
    if (j->dropped)
        meta_mark_dropped(j->buffer, j->dropped);
    if (j->skipped)
        meta_mark_skipped(j->buffer);
    if (!found)
        return true;
    for (guint i = 0; i < found->runs->len; i++)
        meta_add_run(j->buffer, &g_array_index(found->runs, model_run, i));
    const upright_frame upright = upright_of(j);
    meta_write_objects(j->buffer, g_array_ref(found->objects), &upright);
    return true;
}
