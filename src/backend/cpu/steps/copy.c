/* Steps that move elements of any type: copies, choices and casts. */
#include "backend/cpu/steps/loops.h"

#include "graph/element.h"

#include <string.h>

/* Runs the statements with `size` a constant equal to the size of the output's elements. */
#define SIZE_CASE(constant, ...)         \
    case constant: {                     \
        const ptrdiff_t size = constant; \
        __VA_ARGS__;                     \
        break;                           \
    }
#define WITH_SIZE(b, ...)                           \
    switch (abr_type_size((b)->operands[0].type)) { \
        SIZE_CASE(1, __VA_ARGS__)                   \
        SIZE_CASE(2, __VA_ARGS__)                   \
        SIZE_CASE(4, __VA_ARGS__)                   \
    default:                                        \
        SIZE_CASE(8, __VA_ARGS__)                   \
    }

static inline char *row_of(const abr_block *b, int operand, size_t row, ptrdiff_t size)
{
    return (char *)b->operands[operand].data + (ptrdiff_t)row * b->operands[operand].row_stride * size;
}

static inline void copy_line(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step, ptrdiff_t count,
                             ptrdiff_t size)
{
    if (to_step == 1 && from_step == 1)
        memcpy(to, from, count * size);
    else
        for (ptrdiff_t i = 0; i < count; i++)
            memcpy(to + i * to_step * size, from + i * from_step * size, size);
}

static void copy_block(const abr_block *b)
{
    const ptrdiff_t out = b->operands[0].row_stride, down = b->operands[1].row_stride,
                    across = b->operands[1].column_stride;
    if (abr_type_size(b->operands[0].type) == sizeof(float)) {
        b->kernels->copy(b->operands[0].data, out, (abr_matrix_view){ b->operands[1].data, down, across }, b->rows,
                         b->columns);
        return;
    }
    WITH_SIZE(b, {
        for (ptrdiff_t c = 0; b->columns <= 4 && c < (ptrdiff_t)b->columns; c++)
            copy_line(row_of(b, 0, 0, size) + c * size, out, row_of(b, 1, 0, size) + c * across * size, down, b->rows,
                      size);
        for (size_t r = 0; b->columns > 4 && r < b->rows; r++)
            copy_line(row_of(b, 0, r, size), 1, row_of(b, 1, r, size), across, b->columns, size);
    })
}

void abr_plan_copy(abr_lowering *l, const abr_shape *shape, abr_place to, abr_place from)
{
    abr_planner *p = (abr_planner *)l;
    if (abr_shape_elements(shape))
        abr_plan_loop(p, (abr_loop_form){ "copy", .run = copy_block }, shape, (abr_place[]){ to, from }, 2);
}

static void where_block(const abr_block *b)
{
    const ptrdiff_t steps[] = { b->operands[1].column_stride, b->operands[2].column_stride,
                                b->operands[3].column_stride };
    const ptrdiff_t columns = b->columns, width = abr_type_size(b->operands[1].type);
    for (size_t r = 0; r < b->rows; r++)
        WITH_SIZE(b, {
            const char *condition = row_of(b, 1, r, width), *yes = row_of(b, 2, r, size), *no = row_of(b, 3, r, size);
            char *to = row_of(b, 0, r, size);
            for (ptrdiff_t c = 0; c < columns; c++) {
                const bool holds = width == 1 ? condition[c * steps[0]]
                                              : abr_element_integer(b->operands[1].type, condition, c * steps[0]) != 0;
                memcpy(to + c * size, holds ? yes + c * steps[1] * size : no + c * steps[2] * size, size);
            }
        })
}

void abr_plan_where(abr_planner *p, abr_place out)
{
    abr_plan_node_loop(p, (abr_loop_form){ "choice", .run = where_block }, out);
}

static void cast_line(const abr_block *b, void *to, const void *from)
{
    const abr_type out = b->operands[0].type, in = b->operands[1].type;
    const ptrdiff_t step = b->operands[1].column_stride, count = b->columns;
    if (step == 1 && in == ABR_FLOAT16 && out == ABR_FLOAT32)
        b->kernels->widen(to, from, count);
    else if (step == 1 && in == ABR_FLOAT32 && out == ABR_FLOAT16)
        b->kernels->narrow(to, from, count);
    else if (abr_type_is_real(in))
        for (ptrdiff_t c = 0; c < count; c++)
            abr_element_set_real(out, to, c, abr_element_real(in, from, c * step));
    else
        for (ptrdiff_t c = 0; c < count; c++)
            abr_element_set_integer(out, to, c, abr_element_integer(in, from, c * step));
}

static void cast_block(const abr_block *b)
{
    for (size_t r = 0; r < b->rows; r++)
        cast_line(b, row_of(b, 0, r, abr_type_size(b->operands[0].type)),
                  row_of(b, 1, r, abr_type_size(b->operands[1].type)));
}

void abr_plan_cast(abr_planner *p, abr_place out)
{
    abr_plan_node_loop(p, (abr_loop_form){ "cast", .run = cast_block }, out);
}
