/* FrameToTensor: colour conversion, resizing, padding and scaling in one pass. */
#include "backend/cpu/planner.h"

#include "backend/cpu/sampler.h"

enum { TILE_ROWS = 80 };

typedef struct {
    abr_step step;
    abr_place out;
    int64_t channels, width;
} frame_step;

static void run_frame(const abr_step *step, const abr_pass *pass, size_t tile, void *scratch)
{
    const frame_step *s = (const frame_step *)step;
    abr_sampler sampler = abr_sampler_start(pass->sample->picture, pass->kernels, s->width, scratch);
    abr_cursor cursor = abr_step_cursor(step, pass, tile);
    for (abr_run run; abr_cursor_next(&cursor, &run);) {
        abr_sampler_row(&sampler, run.y, run.x, run.x + run.length);
        pass->kernels->copy(abr_place_run(&s->out, pass, &run), s->out.view.strides[3],
                            (abr_matrix_view){ sampler.values + run.x, 1, s->width }, run.length, s->channels);
    }
}

void abr_plan_frame(abr_planner *p, abr_place out)
{
    frame_step *s = abr_plan_step(p, sizeof *s, run_frame, "frame to tensor");
    if (!s)
        return;
    const int64_t *size = p->base.node->output->shape.dims;
    *s = (frame_step){ s->step, abr_plan_use(p, out), size[1], size[3] };
    s->step.prepares = true;
    abr_plan_region(p, &s->step, &p->base.node->output->shape,
                    abr_plan_grain(p, size[2], abr_min(TILE_ROWS, size[2] / (4 * p->threads)), 1) * size[3]);
}
