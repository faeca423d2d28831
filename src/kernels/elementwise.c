/* One output element from the same element of each input. */
#include "kernels/vec_half.h"
#include "kernels/vec_math.h"

typedef enum { NO_RESIDUAL, RESIDUAL_FIRST, RESIDUAL_LAST } residual_place;

ABR_INLINE void finish_rows(abr_epilogue_args f, abr_activation_kind kind, residual_place place)
{
    for (ptrdiff_t r = 0; r < (ptrdiff_t)f.rows; r++) {
        const float *x = f.x + r * f.x_stride, *residual = place ? f.residual + r * f.residual_stride : NULL;
        float *y = f.y + r * f.y_stride;
        ABR_FOR_VECTORS(f.columns, {
            abr_vec v = abr_vec_load_first(x + at, n);
            if (place == RESIDUAL_FIRST)
                v += abr_vec_load_first(residual + at, n);
            v = abr_vec_activate(v, kind, f.activation.a, f.activation.b);
            if (place == RESIDUAL_LAST)
                v += abr_vec_load_first(residual + at, n);
            abr_vec_store_first(y + at, n, v);
        });
    }
}

static void epilogue(const abr_epilogue_args *given)
{
    abr_epilogue_args f = *given;
    const ptrdiff_t width = f.columns;
    if (f.x_stride == width && f.y_stride == width && (!f.residual || f.residual_stride == width)) {
        f.columns *= f.rows;
        f.rows = 1;
    }
    ABR_WITH_ACTIVATION(f.activation.kind, {
        if (!f.residual)
            finish_rows(f, kind, NO_RESIDUAL);
        else if (f.residual_first)
            finish_rows(f, kind, RESIDUAL_FIRST);
        else
            finish_rows(f, kind, RESIDUAL_LAST);
    })
}

/* n of a row's floats. */
ABR_INLINE abr_vec operand(const float *row, ptrdiff_t step, size_t at, size_t n, bool gathers)
{
    if (!gathers)
        return step ? abr_vec_load_first(row + at, n) : abr_vec_splat(*row);
    float lanes[ABR_LANES] = { 0 };
    for (size_t i = 0; i < n; i++)
        lanes[i] = row[(ptrdiff_t)(at + i) * step];
    return abr_vec_load(lanes);
}

#define APPLY(f, a, b) \
    ((f) == ABR_FN_ADD ? (a) + (b) : (f) == ABR_FN_SUB ? (a) - (b) : (f) == ABR_FN_MUL ? (a) * (b) : (a) / (b))

ABR_INLINE void arithmetic_rows(abr_function function, float *y, ptrdiff_t stride, abr_matrix_view a, abr_matrix_view b,
                                size_t rows, size_t columns)
{
    const bool adjacent = columns >= 4 && (size_t)a.column_stride <= 1 && (size_t)b.column_stride <= 1;
    for (ptrdiff_t r = 0; r < (ptrdiff_t)rows; r++) {
        const float *left = a.data + r * a.row_stride, *right = b.data + r * b.row_stride;
        float *out = y + r * stride;
        if (adjacent || function > ABR_FN_DIV)
            ABR_FOR_VECTORS(columns, {
                const bool gathers = function > ABR_FN_DIV && !adjacent;
                const abr_vec u = operand(left, a.column_stride, at, n, gathers),
                              v = operand(right, b.column_stride, at, n, gathers);
                abr_vec_store_first(out + at, n, abr_vec_function(function, u, v));
            });
        else
            for (ptrdiff_t c = 0; c < (ptrdiff_t)columns; c++)
                out[c] = APPLY(function, left[c * a.column_stride], right[c * b.column_stride]);
    }
}

static void arithmetic(abr_function function, float *y, ptrdiff_t stride, abr_matrix_view a, abr_matrix_view b,
                       size_t rows, size_t columns)
{
#define RUN(constant)           \
    if (function == (constant)) \
        arithmetic_rows(constant, y, stride, a, b, rows, columns);
    ABR_KERNEL_FUNCTIONS(RUN)
}

/* Four rows of y from four columns of x whose elements are adjacent. */
ABR_INLINE void transpose_quads(float *y, ptrdiff_t y_stride, const float *x, ptrdiff_t x_stride)
{
    abr_quad in[4], pairs[4];
    ABR_UNROLL
    for (int i = 0; i < 4; i++)
        memcpy(&in[i], x + i * x_stride, sizeof in[i]);
    ABR_UNROLL
    for (int i = 0; i < 4; i += 2) {
        pairs[i] = ABR_SHUFFLE(in[i], in[i + 1], 0, 4, 1, 5);
        pairs[i + 1] = ABR_SHUFFLE(in[i], in[i + 1], 2, 6, 3, 7);
    }
    ABR_UNROLL
    for (int i = 0; i < 2; i++) {
        const abr_quad low = ABR_SHUFFLE(pairs[i], pairs[i + 2], 0, 1, 4, 5);
        const abr_quad high = ABR_SHUFFLE(pairs[i], pairs[i + 2], 2, 3, 6, 7);
        memcpy(y + 2 * i * y_stride, &low, sizeof low);
        memcpy(y + (2 * i + 1) * y_stride, &high, sizeof high);
    }
}

/* Three planes into adjacent triples, as every picture enters a model. Returns the rows done. */
static ptrdiff_t interleave_three(float *y, const float *x, ptrdiff_t plane, ptrdiff_t rows)
{
    ptrdiff_t r = 0;
    for (; r + 4 <= rows; r += 4) {
        abr_quad a, b, c;
        memcpy(&a, x + r, sizeof a);
        memcpy(&b, x + plane + r, sizeof b);
        memcpy(&c, x + 2 * plane + r, sizeof c);
        const abr_quad low = ABR_SHUFFLE(a, b, 0, 4, 1, 5), high = ABR_SHUFFLE(a, b, 2, 6, 3, 7);
        const abr_quad middle = ABR_SHUFFLE(low, c, 3, 3, 5, 5);
        const abr_quad out[3] = { ABR_SHUFFLE(low, c, 0, 1, 4, 2), ABR_SHUFFLE(middle, high, 0, 2, 4, 5),
                                  ABR_SHUFFLE(high, c, 6, 2, 3, 7) };
        ABR_UNROLL
        for (int i = 0; i < 3; i++)
            memcpy(y + 3 * r + 4 * i, &out[i], sizeof out[i]);
    }
    return r;
}

static void copy_singly(float *y, ptrdiff_t stride, abr_matrix_view x, ptrdiff_t row, ptrdiff_t rows, ptrdiff_t column,
                        ptrdiff_t columns)
{
    for (ptrdiff_t r = row; r < rows; r++)
        for (ptrdiff_t c = column; c < columns; c++)
            memcpy(&y[r * stride + c], &x.data[r * x.row_stride + c * x.column_stride], sizeof *y);
}

static void copy(float *y, ptrdiff_t stride, abr_matrix_view x, size_t rows, size_t columns)
{
    ptrdiff_t r = 0;
    if (x.column_stride == 1 && columns >= 4) {
        for (; r < (ptrdiff_t)rows; r++) {
            const float *from = x.data + r * x.row_stride;
            float *to = y + r * stride;
            ABR_FOR_VECTORS(columns, abr_vec_store_first(to + at, n, abr_vec_load_first(from + at, n)));
        }
    } else if (x.row_stride == 1 && columns == 3 && stride == 3) {
        r = interleave_three(y, x.data, x.column_stride, rows);
    } else if (x.row_stride == 1) {
        for (; r + 4 <= (ptrdiff_t)rows; r += 4) {
            ptrdiff_t c = 0;
            for (; c + 4 <= (ptrdiff_t)columns; c += 4)
                transpose_quads(y + r * stride + c, stride, x.data + r + c * x.column_stride, x.column_stride);
            copy_singly(y, stride, x, r, r + 4, c, columns);
        }
    }
    copy_singly(y, stride, x, r, rows, 0, columns);
}

static void widen(float *y, const void *x, size_t n)
{
    const char *from = x;
    for (; n >= ABR_LANES; n -= ABR_LANES, y += ABR_LANES, from += ABR_LANES * sizeof(uint16_t))
        abr_vec_store(y, abr_vec_load_halves(from));
    abr_kernels_c.widen(y, from, n);
}

static void narrow(void *y, const float *x, size_t n)
{
    char *to = y;
    for (; n >= ABR_LANES; n -= ABR_LANES, x += ABR_LANES, to += ABR_LANES * sizeof(uint16_t))
        abr_vec_store_halves(to, abr_vec_load(x));
    abr_kernels_c.narrow(to, x, n);
}

void ABR_ISA(abr_install_elementwise)(abr_kernels *k)
{
    k->epilogue = epilogue;
    k->arithmetic = arithmetic;
    k->copy = copy;
    k->widen = widen;
    k->narrow = narrow;
}
