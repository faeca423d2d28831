/* Element-wise work: copies, casts, activations, arithmetic, choices and gathering. */
#ifndef ABR_BACKEND_CUDA_KERNELS_MAP_H
#define ABR_BACKEND_CUDA_KERNELS_MAP_H

#include "backend/cuda/kernels/numbers.h"

ABR_DEVICE void abr_fault(const abr_cuda_arguments *a, long long index)
{
    if (!abr_atomic_swap_if(&abr_params_of(a)->fault, 0, a->step + 1))
        abr_params_of(a)->fault_index = index;
}

ABR_DEVICE void abr_map_floats(const abr_map_shape *s, const abr_cuda_tensor *t, const int *at, abr_visit v)
{
    float in[2][4] = { { 0 } }, values[4];
    ABR_UNROLL
    for (int i = 0; i < 2; i++)
        if (t[ABR_FIRST + i].type)
            abr_load(in[i], s->spread[ABR_FIRST + i] ? 1 : s->vector, t[ABR_FIRST + i], at[ABR_FIRST + i]);
    ABR_UNROLL
    for (int i = 0; i < 4; i++) {
        const float x = s->spread[ABR_FIRST] ? in[0][0] : in[0][i], y = s->spread[ABR_SECOND] ? in[1][0] : in[1][i];
        values[i] =
            s->operation == ABR_MAP_FUNCTION ? abr_apply_single(s->function, x, y) : abr_activate(&s->epilogue, x);
    }
    abr_store(t[ABR_OUT], at[ABR_OUT], values, s->vector, v);
}

ABR_DEVICE void abr_map_numbers(const abr_map_shape *s, const abr_cuda_arguments *a, const abr_cuda_tensor *t,
                                const int *at, abr_visit v)
{
    const abr_cuda_tensor out = t[ABR_OUT], first = t[ABR_FIRST], second = t[ABR_SECOND];
    if (abr_is_real(first.type) || abr_is_real(second.type)) {
        const double y = second.type ? abr_load_real(second, at[ABR_SECOND]) : 0;
        abr_store_real(out, at[ABR_OUT], abr_apply_double(s->function, abr_load_real(first, at[ABR_FIRST]), y), v);
        return;
    }
    const long long y = second.type ? abr_load_integer(second, at[ABR_SECOND]) : 0;
    if (abr_divides(s->function) && !y)
        abr_fault(a, 0);
    else
        abr_store_integer(out, at[ABR_OUT], abr_apply_integer(s->function, abr_load_integer(first, at[ABR_FIRST]), y),
                          v);
}

/* The epilogue's numbers are the scale and the zero point, and the function is the least byte. */
ABR_DEVICE void abr_map_requant(const abr_map_shape *s, const abr_cuda_tensor *t, const int *at, abr_visit v)
{
    const float scale = abr_bits_to_float(s->epilogue.a), zero = abr_bits_to_float(s->epilogue.b);
    const float x = (float)abr_load_real(t[ABR_FIRST], at[ABR_FIRST]), low = (float)s->function;
    const float y =
        s->operation == ABR_MAP_QUANTIZE ? fminf(fmaxf(rintf(x / scale) + zero, low), low + 255) : (x - zero) * scale;
    abr_store_real(t[ABR_OUT], at[ABR_OUT], y, v);
}

ABR_DEVICE void abr_map_gather(const abr_map_shape *s, const abr_cuda_arguments *a, const abr_cuda_tensor *t,
                               const int *at, abr_visit v)
{
    const long long index = abr_load_integer(t[ABR_SECOND], at[ABR_SECOND]);
    if (index < -s->axis_size || index >= s->axis_size)
        abr_fault(a, index);
    else
        abr_convert(t[ABR_OUT], at[ABR_OUT], t[ABR_FIRST],
                    at[ABR_FIRST] + (int)(index < 0 ? index + s->axis_size : index) * s->axis_stride, v);
}

ABR_DEVICE void abr_map_kernel(const abr_map_shape *s, const abr_cuda_arguments *a)
{
    if (abr_thread() >= s->walk.count)
        return;
    int at[ABR_OPERANDS];
    abr_locate(&s->walk, (unsigned)abr_thread(), at);
    if (!abr_has_passed(abr_tensor_of(&s->form, a, ABR_PASSED), at[ABR_PASSED]))
        return;
    abr_cuda_tensor t[ABR_FOURTH];
    abr_visit v = abr_visit_of(&s->form, a);
    ABR_UNROLL
    for (int i = 0; i < ABR_FOURTH; i++) {
        t[i] = abr_tensor_of(&s->form, a, i);
        v.due = v.due || (i != ABR_OUT && abr_has_changed(t[i], at[i], v));
    }
    if (!v.due && !v.refreshed)
        return;

    if (s->operation == ABR_MAP_GATHER)
        abr_map_gather(s, a, t, at, v);
    else if (s->operation >= ABR_MAP_QUANTIZE)
        abr_map_requant(s, t, at, v);
    else if (s->operation == ABR_MAP_WHERE && abr_load_integer(t[ABR_FIRST], at[ABR_FIRST]))
        abr_convert(t[ABR_OUT], at[ABR_OUT], t[ABR_SECOND], at[ABR_SECOND], v);
    else if (s->operation == ABR_MAP_WHERE)
        abr_convert(t[ABR_OUT], at[ABR_OUT], t[ABR_THIRD], at[ABR_THIRD], v);
    else if (abr_fits_float(t[ABR_OUT].type) && abr_fits_float(t[ABR_FIRST].type) &&
             (!t[ABR_SECOND].type || abr_fits_float(t[ABR_SECOND].type)))
        abr_map_floats(s, t, at, v);
    else if (s->operation == ABR_MAP_FUNCTION)
        abr_map_numbers(s, a, t, at, v);
    else
        abr_convert(t[ABR_OUT], at[ABR_OUT], t[ABR_FIRST], at[ABR_FIRST], v);
}

#endif
