#include "finisher.h"

#include "pipeline/tracker.h"

#define CROPS_AT_ONCE 64

struct finisher {
    tracker *tracker;
    unsigned scene;
    setup *setup; /* The stream's. */
    abr_stream *crops;
    GPtrArray *answers; /* Of abr_result. */
};

static void drop_result(void *result)
{
    abr_result_unref(result);
}

finisher *finisher_create(void)
{
    finisher *f = g_new0(finisher, 1);
    f->tracker = tracker_create();
    f->answers = g_ptr_array_new_with_free_func(drop_result);
    return f;
}

static void close_stream(finisher *f)
{
    g_clear_pointer(&f->crops, abr_stream_destroy);
    g_clear_pointer(&f->setup, setup_unref);
}

void finisher_destroy(finisher *f)
{
    close_stream(f);
    tracker_destroy(f->tracker);
    g_ptr_array_unref(f->answers);
    g_free(f);
}

static bool has_run(const abr_result *result, GError **error)
{
    const abr_error *cause = abr_result_describe(result)->error;
    return !cause || fail_library(error, cause);
}

static void stamp(job *j)
{
    job_unmap(j);
    j->buffer = gst_buffer_make_writable(j->buffer);
    meta_stamp(j->buffer, &j->stamp);
    if (j->dropped)
        meta_mark_dropped(j->buffer, j->dropped);
}

static void on_crop(abr_result *result, void *answers)
{
    g_ptr_array_add(answers, abr_result_ref(result));
}

static bool finish_crops(finisher *f, job *j, GError **error)
{
    if (!f->crops) {
        if (!(f->crops = setup_open_stream(j->setup, CROPS_AT_ONCE, false, on_crop, f->answers, error)))
            return false;
        f->setup = setup_ref(j->setup);
    }
    const upright_frame upright = { j->frame.width, j->frame.height, j->orientation };
    g_autoptr(GArray) findings = meta_read_findings(j->buffer, &upright);
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(int));
    job_outcome outcome = JOB_SKIPPED;
    for (int at = 0; at < (int)findings->len && outcome != JOB_REFUSED; at++)
        if ((outcome = job_submit(j, f->crops, findings, at, error)) == JOB_SUBMITTED)
            g_array_append_val(places, at);
    abr_stream_drain(f->crops);

    stamp(j);
    bool done = outcome != JOB_REFUSED;
    for (guint i = 0; done && i < places->len && (done = has_run(f->answers->pdata[i], error)); i++) {
        const int at = g_array_index(places, int, i);
        recipe_collect(j->setup->recipe, f->answers->pdata[i], upright.width, upright.height, findings, at);
        meta_add_result(j->buffer, f->answers->pdata[i], j->setup->recipe, at);
    }
    g_ptr_array_set_size(f->answers, 0);
    meta_write_findings(j->buffer, g_steal_pointer(&findings), &upright);
    return done;
}

static void track(finisher *f, const job *j, GArray *found)
{
    if (j->scene != f->scene)
        tracker_reset(f->tracker);
    f->scene = j->scene;
    tracker_follow(f->tracker, j->stamp.frame, found, j->result, recipe_unique_id(j->setup->recipe),
                   j->setup->confidence);
}

static void finish_frame(finisher *f, job *j)
{
    const upright_frame upright = { j->frame.width, j->frame.height, j->orientation };
    g_autoptr(GArray) found = findings_create();
    recipe_collect(j->setup->recipe, j->result, upright.width, upright.height, found, NO_PARENT);
    if (j->setup->track)
        track(f, j, found);
    GArray *findings = meta_read_findings(j->buffer, &upright);
    gsize count;
    g_autofree finding *moved = g_array_steal(found, &count);
    g_array_append_vals(findings, moved, count);
    meta_add_result(j->buffer, j->result, j->setup->recipe, NO_PARENT);
    meta_write_findings(j->buffer, findings, &upright);
}

bool finisher_finish(finisher *f, job *j, GError **error)
{
    if (f->setup != j->setup)
        close_stream(f);
    if (job_has_crops(j))
        return finish_crops(f, j, error);
    stamp(j);
    if (!j->result)
        return true;
    if (!has_run(j->result, error))
        return false;
    finish_frame(f, j);
    return true;
}
