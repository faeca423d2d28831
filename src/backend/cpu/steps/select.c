/* SelectCandidates: the anchors whose best score passes the request's threshold. */
#include "backend/cpu/planner.h"

#include "base/numbers.h"

#include <assert.h>
#include <math.h>

enum { BLOCK_ANCHORS = 256 };

typedef struct {
    abr_step step;
    abr_place inputs[ABR_SELECT_INPUTS];
    int64_t anchors, classes;
} select_step;

static abr_matrix_view rows_from(const select_step *s, const abr_pass *pass, int input, int64_t anchor)
{
    const abr_place *place = &s->inputs[input];
    const float *data = abr_place_floats(place, pass);
    return (abr_matrix_view){ data ? data + anchor * place->view.strides[0] : NULL, place->view.strides[0],
                              place->view.strides[1] };
}

static void add_candidate(const select_step *s, const abr_pass *pass, int64_t anchor, float best, float score)
{
    abr_candidate *candidate = &pass->sample->candidates[pass->sample->candidate_count++];
    *candidate = (abr_candidate){ .anchor = (int32_t)anchor, .score = score };
    const abr_matrix_view scores = rows_from(s, pass, ABR_IN_SCORES, anchor);
    assert(scores.data);
    const float *named = rows_from(s, pass, ABR_IN_CLASSES, anchor).data;
    if (named)
        candidate->class_id = (int32_t)fminf(fmaxf(*named, 0), 0x1p30f);
    else
        while (candidate->class_id + 1 < s->classes && scores.data[candidate->class_id * scores.column_stride] != best)
            candidate->class_id++;
    const abr_matrix_view box = rows_from(s, pass, ABR_IN_BOXES, anchor);
    for (int i = 0; box.data && i < 4; i++)
        candidate->box[i] = box.data[i * box.column_stride];
}

static void run_select(const abr_step *step, const abr_pass *pass, size_t tile, void *scratch)
{
    (void)tile;
    const select_step *s = (const select_step *)step;
    const float threshold = pass->sample->threshold;
    float *best = scratch;
    for (int64_t first = 0; first < s->anchors; first += BLOCK_ANCHORS) {
        const int64_t count = abr_min(BLOCK_ANCHORS, s->anchors - first);
        const abr_matrix_view objectness = rows_from(s, pass, ABR_IN_OBJECTNESS, first);
        if (!objectness.data)
            pass->kernels->row_max(best, rows_from(s, pass, ABR_IN_SCORES, first), count, s->classes);
        for (int64_t i = 0; i < count; i++) {
            /* No score is above 1, so most anchors are out on their objectness alone. */
            const float factor = objectness.data ? objectness.data[i * objectness.row_stride] : 1;
            if (objectness.data && !(factor > threshold))
                continue;
            if (objectness.data)
                pass->kernels->row_max(&best[i], rows_from(s, pass, ABR_IN_SCORES, first + i), 1, s->classes);
            if (best[i] * factor > threshold)
                add_candidate(s, pass, first + i, best[i], best[i] * factor);
        }
    }
}

void abr_plan_select(abr_planner *p, abr_place out)
{
    (void)out;
    select_step *s = abr_plan_step(p, sizeof *s, run_select, "select candidates");
    if (!s)
        return;
    for (int i = 0; i < ABR_SELECT_INPUTS; i++)
        s->inputs[i] = abr_plan_use(p, abr_plan_place(p, p->node->inputs[i]));
    s->anchors = p->node->inputs[ABR_IN_SCORES]->shape.dims[0];
    s->classes = p->node->inputs[ABR_IN_SCORES]->shape.dims[1];
}
