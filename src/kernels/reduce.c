/* Results that depend on a whole row. */
#include "kernels/vec_math.h"

#include <math.h>

/* `v`, with `rest` in place of the lanes from n on. */
ABR_INLINE abr_vec only_first(abr_vec v, size_t n, float rest)
{
    return n == ABR_LANES ? v : abr_vec_select(abr_vec_first(n), v, abr_vec_splat(rest));
}

ABR_INLINE float largest(const float *x, size_t count)
{
    abr_vec best = abr_vec_splat(-INFINITY);
    ABR_FOR_VECTORS(count, best = abr_vec_max(only_first(abr_vec_load_first(x + at, n), n, -INFINITY), best));
    return abr_vec_largest(best);
}

static void row_max(float *y, abr_matrix_view x, size_t rows, size_t columns)
{
    if (x.column_stride == 1 && columns > 1) {
        for (ptrdiff_t r = 0; r < (ptrdiff_t)rows; r++)
            y[r] = largest(x.data + r * x.row_stride, columns);
    } else if (x.row_stride == 1) {
        ABR_FOR_VECTORS(rows, {
            abr_vec best = abr_vec_splat(-INFINITY);
            for (ptrdiff_t c = 0; c < (ptrdiff_t)columns; c++)
                best = abr_vec_max(abr_vec_load_first(x.data + c * x.column_stride + at, n), best);
            abr_vec_store_first(y + at, n, best);
        });
    } else {
        abr_kernels_c.row_max(y, x, rows, columns);
    }
}

/* Over `count` vectors of n floats. Sums go in runs, which keeps their rounding errors small. */
ABR_INLINE abr_vec combine(abr_function function, const float *x, ptrdiff_t step, size_t count, size_t n, float neutral)
{
    enum { RUN = 256 };
    abr_vec all = abr_vec_splat(neutral);
    for (size_t i = 0; i < count;) {
        abr_vec run = abr_vec_splat(neutral);
        for (const size_t end = count - i < RUN ? count : i + RUN; i < end; i++)
            run = abr_vec_function(function, abr_vec_load_first(x + (ptrdiff_t)i * step, n), run);
        all = abr_vec_function(function, all, run);
    }
    return all;
}

ABR_INLINE float combine_adjacent(abr_function function, const float *x, size_t count, float neutral)
{
    const size_t tail = count % ABR_LANES;
    abr_vec v = combine(function, x, ABR_LANES, count / ABR_LANES, ABR_LANES, neutral);
    if (tail)
        v = abr_vec_function(function, v, only_first(abr_vec_load_first(x + count - tail, tail), tail, neutral));
    abr_vec all = v;
    ABR_UNROLL
    for (int i = 1; i < ABR_LANES; i++)
        all = abr_vec_function(function, all, abr_vec_splat(v[i]));
    return all[0];
}

ABR_INLINE void reduce_rows(const abr_reduction *d, abr_function function, float neutral)
{
    const float divisor = d->function == ABR_FN_MEAN ? (float)d->depth : 1;
    for (ptrdiff_t r = 0; r < (ptrdiff_t)d->rows; r++) {
        const float *x = d->x.data + r * d->x.row_stride;
        float *y = d->y + r * d->stride;
        if (d->step != 1 && d->x.column_stride == 1) {
            ABR_FOR_VECTORS(
                d->columns,
                abr_vec_store_first(y + at, n, combine(function, x + at, d->step, d->depth, n, neutral) / divisor));
            continue;
        }
        for (ptrdiff_t c = 0; c < (ptrdiff_t)d->columns; c++) {
            const float *line = x + c * d->x.column_stride;
            y[c] = (d->step == 1 ? combine_adjacent(function, line, d->depth, neutral)
                                 : combine(function, line, d->step, d->depth, 1, neutral)[0]) /
                   divisor;
        }
    }
}

static void reduce(const abr_reduction *d)
{
    if (d->function == ABR_FN_MAX)
        reduce_rows(d, ABR_FN_MAX, -INFINITY);
    else if (d->function == ABR_FN_MIN)
        reduce_rows(d, ABR_FN_MIN, INFINITY);
    else
        reduce_rows(d, ABR_FN_ADD, 0);
}

static void softmax(float *y, ptrdiff_t y_stride, const float *x, ptrdiff_t x_stride, size_t rows, size_t columns)
{
    /* Each pass goes over several rows, since a short row alone is one long chain of dependent instructions. */
    enum { TOGETHER = 8 };
    for (ptrdiff_t first = 0; first < (ptrdiff_t)rows; first += TOGETHER) {
        const ptrdiff_t count = rows - first < TOGETHER ? rows - first : TOGETHER;
        float tops[TOGETHER], scales[TOGETHER];
        for (ptrdiff_t r = 0; r < count; r++)
            tops[r] = largest(x + (first + r) * x_stride, columns);
        for (ptrdiff_t r = 0; r < count; r++) {
            const float *in = x + (first + r) * x_stride;
            float *out = y + (first + r) * y_stride;
            abr_vec sum = { 0 };
            ABR_FOR_VECTORS(columns, {
                const abr_vec below_top = abr_vec_load_first(in + at, n) - tops[r];
                const abr_ratio e = abr_vec_exp_ratio(abr_vec_max(abr_vec_splat(-ABR_EXP_LIMIT), below_top), 1);
                const abr_vec v = only_first(e.above / e.below, n, 0);
                abr_vec_store_first(out + at, n, v);
                sum += v;
            });
            scales[r] = 1 / abr_vec_sum(sum);
        }
        for (ptrdiff_t r = 0; r < count; r++) {
            float *out = y + (first + r) * y_stride;
            ABR_FOR_VECTORS(columns, abr_vec_store_first(out + at, n, abr_vec_load_first(out + at, n) * scales[r]));
        }
    }
}

static void normalize(float *y, const float *x, size_t count, float epsilon)
{
    abr_vec sum = { 0 }, squares = { 0 };
    ABR_FOR_VECTORS(count, sum += abr_vec_load_first(x + at, n));
    const float mean = abr_vec_sum(sum) / (float)count;
    ABR_FOR_VECTORS(count, {
        const abr_vec centred = only_first(abr_vec_load_first(x + at, n) - mean, n, 0);
        squares = abr_vec_fma(centred, centred, squares);
    });
    const float scale = 1 / sqrtf(abr_vec_sum(squares) / (float)count + epsilon);
    ABR_FOR_VECTORS(count, abr_vec_store_first(y + at, n, (abr_vec_load_first(x + at, n) - mean) * scale));
}

void ABR_ISA(abr_install_rows)(abr_kernels *k)
{
    k->reduce = reduce;
    k->row_max = row_max;
    k->softmax = softmax;
    k->normalize = normalize;
}
