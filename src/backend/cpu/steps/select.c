/* The gate, and SelectCandidates: the anchors whose best score passes the request's threshold. */
#include "backend/cpu/planner.h"

#include <math.h>

static abr_matrix_view rows_from(const abr_place *place, const abr_pass *pass, int64_t anchor)
{
    const float *data = abr_buffer_address(place->buffer, pass);
    return (abr_matrix_view){ data + place->view.offset + anchor * place->view.strides[0], place->view.strides[0],
                              place->view.strides[1] };
}

typedef struct {
    abr_step step;
    abr_place scores, passed;
    int64_t anchors, columns, tile_anchors;
} gate_step;

static void run_gate(const abr_step *step, const abr_pass *pass, size_t tile, void *scratch)
{
    const gate_step *s = (const gate_step *)step;
    const int64_t first = (int64_t)tile * s->tile_anchors, count = abr_min(s->tile_anchors, s->anchors - first);
    uint8_t *passed = (uint8_t *)abr_buffer_address(s->passed.buffer, pass) + first;
    const float threshold = pass->sample->threshold;
    float *best = scratch;
    pass->kernels->row_max(best, rows_from(&s->scores, pass, first), count, s->columns);
    for (int64_t i = 0; i < count; i++)
        passed[i] = best[i] > threshold;
}

void abr_plan_gate(abr_planner *p, abr_place out)
{
    gate_step *s = abr_plan_step(p, sizeof *s, run_gate, "gate");
    if (!s)
        return;
    const abr_value *scores = p->base.node->inputs[0];
    const int64_t *size = scores->shape.dims;
    *s = (gate_step){ s->step,
                      abr_plan_use(p, abr_lower_place(&p->base, scores)),
                      abr_plan_use(p, out),
                      size[0],
                      size[1],
                      abr_plan_grain(p, size[0], 4 * ABR_TILE_FLOATS / abr_max(size[1], 1), ABR_CACHE_LINE) };
    s->step.tiles = abr_divide_up(s->anchors, s->tile_anchors);
}

typedef struct {
    abr_step step;
    abr_place inputs[ABR_SELECT_INPUTS];
    int64_t anchors, classes;
} select_step;

static void consider(const select_step *s, const abr_pass *pass, int64_t anchor)
{
    const abr_place *in = s->inputs;
    const abr_matrix_view scores = rows_from(&in[ABR_IN_SCORES], pass, anchor);
    float best;
    pass->kernels->row_max(&best, scores, 1, s->classes);
    const float objectness = in[ABR_IN_OBJECTNESS].buffer ? *rows_from(&in[ABR_IN_OBJECTNESS], pass, anchor).data : 1;
    abr_candidate candidate = { .anchor = (int32_t)anchor, .score = best * objectness };
    if (!(candidate.score > pass->sample->threshold))
        return;
    if (in[ABR_IN_CLASSES].buffer)
        candidate.class_id = (int32_t)fminf(fmaxf(*rows_from(&in[ABR_IN_CLASSES], pass, anchor).data, 0), 0x1p30f);
    else
        while (candidate.class_id + 1 < s->classes && scores.data[candidate.class_id * scores.column_stride] != best)
            candidate.class_id++;
    if (in[ABR_IN_BOXES].buffer)
        pass->kernels->copy(candidate.box, 4, rows_from(&in[ABR_IN_BOXES], pass, anchor), 1, 4);
    pass->sample->candidates[pass->sample->candidate_count++] = candidate;
}

static void run_select(const abr_step *step, const abr_pass *pass, size_t tile, void *scratch)
{
    (void)tile, (void)scratch;
    const select_step *s = (const select_step *)step;
    const uint8_t *passed = abr_buffer_address(s->inputs[ABR_IN_PASSED].buffer, pass);
    for (int64_t anchor = 0; anchor < s->anchors; anchor++)
        if (passed[anchor])
            consider(s, pass, anchor);
}

void abr_plan_select(abr_planner *p, abr_place out)
{
    (void)out;
    select_step *s = abr_plan_step(p, sizeof *s, run_select, "select candidates");
    if (!s)
        return;
    for (int i = 0; i < ABR_SELECT_INPUTS; i++)
        s->inputs[i] = abr_plan_use(p, abr_lower_place(&p->base, p->base.node->inputs[i]));
    s->anchors = p->base.node->inputs[ABR_IN_SCORES]->shape.dims[0];
    s->classes = p->base.node->inputs[ABR_IN_SCORES]->shape.dims[1];
}
