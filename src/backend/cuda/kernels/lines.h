/* Work along one axis: softmax, normalizing, reducing, the gate, and the places of the largest. */
#ifndef ABR_BACKEND_CUDA_KERNELS_LINES_H
#define ABR_BACKEND_CUDA_KERNELS_LINES_H

#include "backend/cuda/kernels/numbers.h"

typedef struct {
    abr_cuda_tensor in, out;
    int in_at, out_at;
    int lane;
    int stores; /* A line that is past the end, or not wanted, only keeps its warp whole. */
    abr_visit visit;
} abr_line;

ABR_DEVICE float abr_line_at(const abr_lines_shape *s, const abr_line *line, int i)
{
    return abr_load_one(line->in, line->in_at + i * s->in_stride);
}

ABR_DEVICE void abr_line_set(const abr_lines_shape *s, const abr_line *line, int i, float value)
{
    if (line->stores)
        abr_store(line->out, line->out_at + i * s->out_stride, &value, 1, line->visit);
}

/* A line has at least as many elements as lanes. */
ABR_DEVICE float abr_line_fold(const abr_lines_shape *s, const abr_line *line, int function)
{
    float x = abr_line_at(s, line, line->lane);
    for (int i = line->lane + s->lanes; i < s->size; i += s->lanes)
        x = abr_apply_single(function, x, abr_line_at(s, line, i));
    ABR_UNROLL
    for (int apart = 1; apart < s->lanes; apart *= 2)
        x = abr_apply_single(function, x, abr_shuffle_xor(x, apart));
    return function == ABR_FN_MEAN ? x / (float)s->size : x;
}

ABR_DEVICE void abr_line_softmax(const abr_lines_shape *s, const abr_line *line)
{
    const float largest = abr_line_fold(s, line, ABR_FN_MAX);
    float sum = 0;
    for (int i = line->lane; i < s->size; i += s->lanes)
        sum += abr_quick_exp(abr_line_at(s, line, i) - largest);
    const float scale = 1 / abr_lanes_sum(sum, s->lanes);
    for (int i = line->lane; i < s->size; i += s->lanes)
        abr_line_set(s, line, i, abr_quick_exp(abr_line_at(s, line, i) - largest) * scale);
}

ABR_DEVICE void abr_line_normalize(const abr_lines_shape *s, const abr_line *line)
{
    const float mean = abr_line_fold(s, line, ABR_FN_MEAN);
    float squares = 0;
    for (int i = line->lane; i < s->size; i += s->lanes)
        squares += (abr_line_at(s, line, i) - mean) * (abr_line_at(s, line, i) - mean);
    const float scale = 1 / sqrtf(abr_lanes_sum(squares, s->lanes) / (float)s->size + abr_bits_to_float(s->epsilon));
    for (int i = line->lane; i < s->size; i += s->lanes)
        abr_line_set(s, line, i, (abr_line_at(s, line, i) - mean) * scale);
}

/* Doubles and integers have one lane. */
ABR_DEVICE void abr_line_reduce(const abr_lines_shape *s, const abr_line *line)
{
    const int divisor = s->function == ABR_FN_MEAN ? s->size : 1;
    if (abr_fits_float(line->in.type)) {
        const float x = abr_line_fold(s, line, s->function);
        if (!line->lane)
            abr_line_set(s, line, 0, x);
    } else if (abr_is_real(line->in.type)) {
        double x = abr_load_real(line->in, line->in_at);
        for (int i = 1; i < s->size; i++)
            x = abr_apply_double(s->function, x, abr_load_real(line->in, line->in_at + i * s->in_stride));
        abr_store_real(line->out, line->out_at, x / divisor, line->visit);
    } else {
        long long x = abr_load_integer(line->in, line->in_at);
        for (int i = 1; i < s->size; i++)
            x = abr_apply_integer(s->function, x, abr_load_integer(line->in, line->in_at + i * s->in_stride));
        abr_store_integer(line->out, line->out_at, x / divisor, line->visit);
    }
}

ABR_DEVICE void abr_line_gate(const abr_lines_shape *s, const abr_line *line, float threshold)
{
    int above = 0;
    for (int i = line->lane; i < s->size; i += s->lanes)
        above |= abr_line_at(s, line, i) > threshold;
    if (abr_lanes_sum((float)above, s->lanes) > 0)
        above = 1;
    if (line->stores && !line->lane)
        abr_put_integer(line->out, line->out_at, above);
}

ABR_DEVICE void abr_lines_kernel(const abr_lines_shape *s, const abr_cuda_arguments *a)
{
    const long long index = abr_thread() / s->lanes;
    int at[ABR_OPERANDS];
    abr_locate(&s->lines, index < s->lines.count ? (unsigned)index : 0, at);
    const abr_line line = {
        abr_tensor_of(&s->form, a, ABR_FIRST),
        abr_tensor_of(&s->form, a, ABR_OUT),
        at[ABR_FIRST],
        at[ABR_OUT],
        (int)threadIdx.x % s->lanes,
        index < s->lines.count && abr_has_passed(abr_tensor_of(&s->form, a, ABR_PASSED), at[ABR_PASSED]),
        abr_visit_of(&s->form, a),
    };
    if (!(s->lanes > 1 ? abr_any(line.stores) : line.stores))
        return;
    if (s->operation == ABR_LINES_SOFTMAX)
        abr_line_softmax(s, &line);
    else if (s->operation == ABR_LINES_NORMALIZE)
        abr_line_normalize(s, &line);
    else if (s->operation == ABR_LINES_REDUCE)
        abr_line_reduce(s, &line);
    else
        abr_line_gate(s, &line, abr_params_of(a)->threshold);
}

/* -1, 0 or 1. A NaN is the worst of all, so that every element has a rank of its own. */
ABR_DEVICE int abr_top_order(const abr_top_shape *s, abr_cuda_tensor in, int a, int b)
{
    const float worst = s->function == ABR_FN_MAX ? -INFINITY : INFINITY;
    if (abr_fits_float(in.type)) {
        float u = abr_load_one(in, a), v = abr_load_one(in, b);
        u = u != u ? worst : u, v = v != v ? worst : v;
        return (u > v) - (u < v);
    }
    if (abr_is_real(in.type)) {
        double u = abr_load_real(in, a), v = abr_load_real(in, b);
        u = u != u ? worst : u, v = v != v ? worst : v;
        return (u > v) - (u < v);
    }
    const long long u = abr_load_integer(in, a), v = abr_load_integer(in, b);
    return (u > v) - (u < v);
}

/* Each element counts those that beat it, until it is clearly not kept. */
ABR_DEVICE void abr_top_kernel(const abr_top_shape *s, const abr_cuda_arguments *a)
{
    if (abr_thread() >= (long long)s->lines.count * s->size)
        return;
    const abr_cuda_tensor in = abr_tensor_of(&s->form, a, ABR_FIRST);
    const int own = (int)((unsigned)abr_thread() % s->size), better = s->function == ABR_FN_MAX ? 1 : -1;
    int at[ABR_OPERANDS], rank = 0;
    abr_locate(&s->lines, (unsigned)abr_thread() / s->size, at);
    for (int i = 0; i < s->size && rank < s->kept; i++) {
        const int order = abr_top_order(s, in, at[ABR_FIRST] + i * s->in_stride, at[ABR_FIRST] + own * s->in_stride);
        rank += order == better || (!order && i < own);
    }
    if (rank < s->kept)
        abr_put_integer(abr_tensor_of(&s->form, a, ABR_OUT), at[ABR_OUT] + rank * s->out_stride, own);
}

#endif
