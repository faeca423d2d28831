/* SelectCandidates. A thread has one anchor, and writes it straight into the host's memory if it passes. */
#ifndef ABR_BACKEND_CUDA_KERNELS_SELECT_H
#define ABR_BACKEND_CUDA_KERNELS_SELECT_H

#include "backend/cuda/kernels/access.h"

/* An abr_candidate. */
typedef struct {
    int anchor, class_id;
    float score, box[4];
} abr_cuda_candidate;

ABR_DEVICE float abr_anchor_value(const abr_select_shape *s, const abr_cuda_arguments *a, int operand, int column)
{
    return abr_load_one(abr_tensor_of(&s->form, a, operand),
                        abr_thread() * s->rows[operand] + (long long)column * s->columns[operand]);
}

ABR_DEVICE void abr_select_kernel(const abr_select_shape *s, const abr_cuda_arguments *a)
{
    if (abr_thread() >= s->anchors || !abr_has_passed(abr_tensor_of(&s->form, a, ABR_PASSED), (int)abr_thread()))
        return;
    abr_cuda_candidate found = { (int)abr_thread(), 0, -INFINITY, { 0, 0, 0, 0 } };
    for (int c = 0; c < s->classes; c++) {
        const float score = abr_anchor_value(s, a, ABR_FIRST, c);
        found.class_id = score > found.score ? c : found.class_id;
        found.score = fmaxf(found.score, score);
    }
    if (s->form.types[ABR_THIRD])
        found.score *= abr_anchor_value(s, a, ABR_THIRD, 0);
    abr_cuda_params *params = abr_params_of(a);
    if (!(found.score > params->threshold))
        return;
    if (s->form.types[ABR_FOURTH])
        found.class_id = (int)fminf(fmaxf(abr_anchor_value(s, a, ABR_FOURTH, 0), 0), (float)(1 << 30));
    ABR_UNROLL
    for (int i = 0; i < 4; i++)
        found.box[i] = s->form.types[ABR_SECOND] ? abr_anchor_value(s, a, ABR_SECOND, i) : 0;
    const unsigned place = abr_atomic_add(&params->candidate_count, 1);
    *ABR_STRUCT_AT(abr_cuda_candidate, params->candidates + place * sizeof found) = found;
}

#endif
