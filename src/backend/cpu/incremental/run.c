/* Runs one sample through an incremental plan. */
#include "backend/cpu/incremental/cached_tensor.h"

#include "backend/cpu/incremental/source.h"
#include "backend/cpu/incremental/update.h"

#include <string.h>

/* Where all of the picture keeps changing, comparing and storing only cost time. So once BUSY_RUNS runs in a row have
 * saved next to nothing, up to BYPASS_RUNS bypass the cache, for as long as that lasts. */
enum { BUSY_RUNS = 2, BYPASS_RUNS = 20 };
#define BUSY_WORK 0.92
#define BUSY_CHANGE 0.9

size_t abr_state_bytes(const abr_incremental_plan *incremental, const abr_picture *picture)
{
    return incremental->state_bytes + (incremental->frame ? abr_source_bytes(picture) : 0);
}

/* What is known of a sample before any tensor is updated. */
typedef struct {
    bool still; /* It is the one before, bit for bit. */
    bool busy;  /* All of it may have changed. */
} first_look;

static first_look look_at_source(abr_update *u, abr_source *source, bool continues, bool renew)
{
    const abr_cached_tensor *frame = u->incremental->frame;
    if (!frame)
        return (first_look){ .busy = true };
    const abr_mask changed = abr_update_frame_mask(u, ABR_CHANGED), touched = abr_update_frame_mask(u, ABR_TOUCHED);
    if (continues)
        abr_source_compare(source, u->pass, renew, changed, touched);
    else
        abr_source_start(source, u->pass);
    abr_step_ended(frame->step, u->pass);
    const abr_rect *target = &u->pass->sample->picture->target;
    const int64_t shown = abr_min(target->width, frame->grid.width) * abr_min(target->height, frame->grid.height);
    const int64_t count = abr_mask_count(changed);
    return (first_look){ continues && !count && !abr_mask_any(touched), (double)count > BUSY_CHANGE * (double)shown };
}

static void copy_either_way(void *cached, void *given, size_t bytes, bool stores)
{
    if (bytes)
        memcpy(stores ? cached : given, stores ? given : cached, bytes);
}

/* From the sample to the state if `stores`, and otherwise back. */
static void copy_answer(const abr_incremental_plan *incremental, abr_sample *sample, bool stores)
{
    abr_state_head *head = sample->state.data;
    copy_either_way(&head->candidate_count, &sample->candidate_count, sizeof head->candidate_count, stores);
    copy_either_way(head->candidates, sample->candidates, head->candidate_count * sizeof *head->candidates, stores);
    char *cached = (char *)head + incremental->outputs;
    for (size_t i = 0; i < incremental->graph->output_count; i++) {
        const size_t bytes = abr_value_bytes(incremental->graph->outputs[i]);
        copy_either_way(cached, sample->outputs[i], bytes, stores);
        cached += bytes;
    }
}

static void run_stages(abr_update *u, abr_state_head *head)
{
    abr_sample *sample = u->pass->sample;
    for (const abr_stage *stage = u->incremental->stages; stage && abr_sample_ok(u->pass->sample); stage = stage->next)
        abr_update_stage(u, stage);
    sample->work = u->exact_products ? (double)u->products / (double)u->exact_products : 1;
    head->empty = u->bypass;
    head->up_to_date = u->up_to_date;
    head->threshold = sample->threshold;
    if (u->incremental->repeats)
        copy_answer(u->incremental, sample, true);
}

static void count_busy_runs(abr_state_head *head, const abr_update *u, bool busy)
{
    if (!busy)
        head->busy_runs = head->bypass_runs_left = 0;
    else if (u->bypass)
        head->bypass_runs_left--;
    else if (!u->full && (head->busy_runs = (int)abr_min(head->busy_runs + 1, BUSY_RUNS)) == BUSY_RUNS)
        head->bypass_runs_left = BYPASS_RUNS;
}

/* A refresh goes through the tensors in order and stores all that is stale, so it is a dense run spread over half the
 * lifetime. What it leaves in the outputs rests on no frame before its first, and stays until the next one's last. */
void abr_run_incrementally(const abr_incremental_plan *incremental, abr_pass *pass)
{
    abr_sample *sample = pass->sample;
    abr_state_head *head = sample->state.data;
    abr_source *source = (abr_source *)((char *)head + incremental->state_bytes);
    const bool continues =
        head->epoch == sample->state.epoch && (!incremental->frame || abr_source_continues(source, sample->picture));
    if (!continues)
        *head = (abr_state_head){ .empty = true };
    head->epoch = 0;
    head->frames = head->empty ? 0 : head->frames + 1;

    const int64_t period = sample->state.lifetime / 2, phase = head->frames % period;
    const int64_t stretch = abr_divide_up(incremental->refresh, period);
    abr_update u = { incremental, pass, .refresh_first = phase * stretch, .refresh_end = (phase + 1) * stretch,
                     .up_to_date = true };
    const first_look look = look_at_source(&u, source, continues, phase == 0);
    u.dirty = !look.still;
    u.bypass = look.busy && head->bypass_runs_left;
    u.full = u.bypass || head->empty;
    if (look.still && !u.full && incremental->repeats && head->up_to_date && head->threshold == sample->threshold)
        copy_answer(incremental, sample, false);
    else
        run_stages(&u, head);
    count_busy_runs(head, &u, look.busy && sample->work > BUSY_WORK);
    head->epoch = sample->error.code ? 0 : sample->state.epoch;
}
