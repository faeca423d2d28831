/* Depthwise convolution, pooling and resizing. A thread has a few channels of one pixel. */
#ifndef ABR_BACKEND_CUDA_KERNELS_WINDOW_H
#define ABR_BACKEND_CUDA_KERNELS_WINDOW_H

#include "backend/cuda/kernels/numbers.h"

typedef struct {
    int at[ABR_OPERANDS]; /* Of its image. */
    int y, x, channel;
} abr_spot;

ABR_DEVICE int abr_spot_find(const abr_cuda_plane *plane, const abr_cuda_walk *images, int channels, int vector,
                             abr_spot *spot)
{
    const unsigned across = channels / vector, index = (unsigned)abr_thread(), pixel = index / across;
    const unsigned image = pixel / plane->width / plane->height;
    if (image >= (unsigned)images->count)
        return 0;
    abr_locate(images, image, spot->at);
    spot->y = (int)(pixel / plane->width % plane->height);
    spot->x = (int)(pixel % plane->width);
    spot->channel = (int)(index % across) * vector;
    return 1;
}

ABR_DEVICE int abr_spot_at(const abr_cuda_plane *plane, const abr_spot *spot, int operand, int y, int x)
{
    return spot->at[operand] + abr_pixel_at(plane, operand, y, x) + spot->channel;
}

/* Adds one tap to `sums`, and returns whether a mean counts it. One outside the image reads a pixel that is inside, so
 * that no branch comes between the taps' loads. */
ABR_DEVICE int abr_window_tap(const abr_window_shape *s, const abr_cuda_arguments *a, const abr_spot *spot, int tap,
                              float *sums)
{
    const abr_cuda_extent *v = &s->window[0], *h = &s->window[1];
    const int y = abr_tap_place(v, spot->y, tap / h->size), x = abr_tap_place(h, spot->x, tap % h->size);
    const int row_within = (unsigned)y < (unsigned)v->side, column_within = (unsigned)x < (unsigned)h->side;
    float values[4] = { 0, 0, 0, 0 }, weights[4] = { 1, 1, 1, 1 };
    if (v->side && h->side)
        abr_load(values, s->vector, abr_tensor_of(&s->form, a, ABR_FIRST),
                 abr_spot_at(&s->plane, spot, ABR_FIRST, row_within ? y : 0, column_within ? x : 0));
    if (s->form.types[ABR_SECOND])
        abr_load(weights, s->vector, abr_tensor_of(&s->form, a, ABR_SECOND),
                 (long long)tap * s->channels + spot->channel);
    const int within = row_within & column_within;
    ABR_UNROLL
    for (int i = 0; i < 4; i++) {
        const float sum = s->function == ABR_FN_MAX ? fmaxf(sums[i], values[i]) : sums[i] + values[i] * weights[i];
        sums[i] = within ? sum : sums[i];
    }
    return s->function == ABR_FN_ADD ? y < v->side + v->after && x < h->side + h->after : within;
}

ABR_DEVICE void abr_window_kernel(const abr_window_shape *s, const abr_cuda_arguments *a)
{
    abr_spot spot;
    if (!abr_spot_find(&s->plane, &s->images, s->channels, s->vector, &spot))
        return;
    if (s->form.types[ABR_PASSED] && !abr_is_wanted(&s->demand, &s->plane, abr_tensor_of(&s->form, a, ABR_PASSED),
                                                    spot.at[ABR_PASSED], spot.y, spot.x, 0, 1))
        return;
    const abr_cuda_tensor residual = abr_tensor_of(&s->form, a, ABR_FOURTH);
    const int residual_at = abr_spot_at(&s->plane, &spot, ABR_FOURTH, spot.y, spot.x);
    abr_visit v = abr_visit_of(&s->form, a);
    v.due = v.due || abr_has_changed(residual, residual_at, v) ||
            abr_window_has_changed(s->window, &s->plane, abr_tensor_of(&s->form, a, ABR_FIRST),
                                   spot.at[ABR_FIRST] + spot.channel, spot.y, spot.x, v, 0, 1);
    if (!v.due && !v.refreshed)
        return;

    const float start = s->function == ABR_FN_MAX ? -INFINITY : 0;
    float sums[4] = { start, start, start, start };
    if (s->form.types[ABR_THIRD])
        abr_load(sums, s->vector, abr_tensor_of(&s->form, a, ABR_THIRD), spot.channel);
    /* A few taps at a time, so that their loads overlap however large the window is. */
    const int taps = s->window[0].size * s->window[1].size, together = abr_least(taps, 25);
    int counted = 0;
    ABR_ROLLED
    for (int first = 0; first < taps; first += together) {
        ABR_UNROLL
        for (int i = 0; i < together; i++)
            if (taps % together == 0 || first + i < taps)
                counted += abr_window_tap(s, a, &spot, first + i, sums);
    }
    ABR_UNROLL
    for (int i = 0; i < 4; i++)
        if (!s->form.types[ABR_SECOND] && s->function != ABR_FN_MAX && counted)
            sums[i] /= (float)counted;
    abr_end(&s->epilogue, sums, s->vector, residual, residual_at);
    abr_store(abr_tensor_of(&s->form, a, ABR_OUT), abr_spot_at(&s->plane, &spot, ABR_OUT, spot.y, spot.x), sums,
              s->vector, v);
}

/* An abr_tap. */
typedef struct {
    int from, to;
    float t;
} abr_blend;

ABR_DEVICE void abr_resize_kernel(const abr_resize_shape *s, const abr_cuda_arguments *a)
{
    abr_spot spot;
    if (!abr_spot_find(&s->plane, &s->images, s->channels, s->vector, &spot))
        return;
    const abr_cuda_tensor in = abr_tensor_of(&s->form, a, ABR_FIRST);
    const abr_blend y = *ABR_STRUCT_AT(abr_blend, a->operands[ABR_SECOND].offset + spot.y * sizeof(abr_blend));
    const abr_blend x = *ABR_STRUCT_AT(abr_blend, a->operands[ABR_THIRD].offset + spot.x * sizeof(abr_blend));
    abr_visit v = abr_visit_of(&s->form, a);
    int at[4];
    ABR_UNROLL
    for (int i = 0; i < 4; i++) {
        at[i] = abr_spot_at(&s->plane, &spot, ABR_FIRST, i / 2 ? y.to : y.from, i % 2 ? x.to : x.from);
        v.due = v.due || abr_has_changed(in, at[i], v);
    }
    if (!v.due && !v.refreshed)
        return;

    float corners[4][4] = { { 0 } };
    abr_load(corners[0], s->vector, in, at[0]);
    if (y.from != y.to || x.from != x.to) {
        ABR_UNROLL
        for (int i = 1; i < 4; i++)
            abr_load(corners[i], s->vector, in, at[i]);
        ABR_UNROLL
        for (int c = 0; c < 4; c++) {
            const float upper = corners[0][c] + (corners[1][c] - corners[0][c]) * x.t;
            const float lower = corners[2][c] + (corners[3][c] - corners[2][c]) * x.t;
            corners[0][c] = upper + (lower - upper) * y.t;
        }
    }
    abr_store(abr_tensor_of(&s->form, a, ABR_OUT), abr_spot_at(&s->plane, &spot, ABR_OUT, spot.y, spot.x), corners[0],
              s->vector, v);
}

#endif
