#include "graph/shape.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool abr_shape_is_valid(const abr_shape *shape)
{
    if (shape->rank < 0 || shape->rank > ABR_MAX_RANK)
        return false;
    int64_t product = 1;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0 || shape->dims[i] > ABR_MAX_ELEMENTS / product)
            return false;
        product *= abr_max(shape->dims[i], 1);
    }
    return true;
}

int64_t abr_shape_product(const abr_shape *shape, int first_axis, int end_axis)
{
    int64_t product = 1;
    for (int i = first_axis; i < end_axis; i++)
        product *= shape->dims[i];
    return product;
}

int64_t abr_shape_elements(const abr_shape *shape)
{
    return abr_shape_product(shape, 0, shape->rank);
}

bool abr_shape_equal(const abr_shape *a, const abr_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof a->dims[0]) == 0;
}

bool abr_shape_broadcast(const abr_shape *a, const abr_shape *b, abr_shape *result)
{
    abr_shape both = { .rank = abr_max(a->rank, b->rank) };
    for (int back = 1; back <= both.rank; back++) {
        const int64_t u = back <= a->rank ? a->dims[a->rank - back] : 1;
        const int64_t v = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (u != v && u != 1 && v != 1)
            return false;
        both.dims[both.rank - back] = u == 1 ? v : u;
    }
    *result = both;
    return true;
}

abr_shape abr_shape_of(const abr_tensor *tensor)
{
    abr_shape shape = { .rank = tensor->rank };
    for (int i = 0; i < tensor->rank && i < ABR_MAX_RANK; i++)
        shape.dims[i] = tensor->dims[i];
    return shape;
}

abr_tensor abr_tensor_of(abr_type type, const abr_shape *shape, int64_t samples, const void *data)
{
    abr_tensor tensor = { sizeof tensor, NULL, type, shape->rank, .data = data };
    for (int i = 0; i < shape->rank; i++)
        tensor.dims[i] = shape->dims[i] * (i ? 1 : samples);
    return tensor;
}

size_t abr_tensor_bytes(const abr_tensor *tensor)
{
    const abr_shape shape = abr_shape_of(tensor);
    return abr_shape_is_valid(&shape) ? abr_shape_elements(&shape) * abr_type_size(tensor->type) : 0;
}

abr_shape_name abr_shape_text(const abr_shape *shape)
{
    abr_shape_name name = { "scalar" };
    if (shape->rank < 0 || shape->rank > ABR_MAX_RANK)
        return (abr_shape_name){ "unknown" };
    for (int i = 0, at = 0; i < shape->rank; i++) {
        const char *separator = i ? "x" : "";
        at += shape->dims[i] == -1
                  ? snprintf(name.text + at, sizeof name.text - at, "%s?", separator)
                  : snprintf(name.text + at, sizeof name.text - at, "%s%" PRId64, separator, shape->dims[i]);
    }
    return name;
}

abr_mapping abr_mapping_identity(int rank)
{
    abr_mapping mapping = { 0 };
    for (int i = 0; i < rank; i++) {
        mapping.source[i] = i;
        mapping.step[i] = 1;
    }
    return mapping;
}

abr_view abr_view_dense(const abr_shape *shape, const int *order)
{
    abr_view view = { 0 };
    int64_t stride = 1;
    for (int i = shape->rank; i--;) {
        const int axis = order ? order[i] : i;
        view.strides[axis] = stride;
        stride *= shape->dims[axis];
    }
    return view;
}

static int64_t outerness(const abr_shape *shape, const abr_view *view, int axis, int last)
{
    if (axis == last)
        return -1;
    return shape->dims[axis] <= 1 ? INT64_MAX : view->strides[axis] ? llabs(view->strides[axis]) : INT64_MAX - 1;
}

void abr_view_order(const abr_shape *shape, const abr_view *view, int last, int order[ABR_MAX_RANK])
{
    for (int axis = 0; axis < shape->rank; axis++) {
        int at = axis;
        for (; at && outerness(shape, view, order[at - 1], last) < outerness(shape, view, axis, last); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

int abr_view_innermost(const abr_shape *shape, const abr_view *view)
{
    int order[ABR_MAX_RANK];
    abr_view_order(shape, view, -1, order);
    return shape->rank > 0 && shape->dims[order[shape->rank - 1]] > 1 ? order[shape->rank - 1] : -1;
}

bool abr_view_equal(const abr_shape *shape, const abr_view *a, const abr_view *b)
{
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] > 1 && a->strides[i] != b->strides[i])
            return false;
    return a->offset == b->offset;
}

abr_view abr_view_map(const abr_view *view, const abr_mapping *mapping)
{
    abr_view result = { .offset = view->offset };
    for (int i = 0; i < ABR_MAX_RANK; i++) {
        result.offset += mapping->start[i] * view->strides[i];
        result.strides[i] = mapping->step[i] * view->strides[mapping->source[i]];
    }
    return result;
}

abr_view abr_view_broadcast(const abr_shape *from, const abr_view *view, const abr_shape *to)
{
    abr_view result = { .offset = view->offset };
    for (int i = 0; i < from->rank; i++)
        result.strides[to->rank - from->rank + i] = from->dims[i] == 1 ? 0 : view->strides[i];
    return result;
}

bool abr_view_reshape(const abr_shape *from, const abr_view *view, const abr_shape *to, abr_view *result)
{
    abr_view reshaped = abr_view_dense(to, NULL);
    reshaped.offset = view->offset;
    /* From the innermost axis out, each new axis takes its size from a stretch of `left` evenly spaced elements, which
     * grows by the next old axis if that continues it. */
    int64_t left = 1, stride = 1;
    for (int axis = abr_shape_elements(to) ? to->rank : 0, old = from->rank; axis--;) {
        while (left % to->dims[axis]) {
            if (from->dims[--old] == 1)
                continue;
            if (left == 1)
                stride = view->strides[old];
            else if (view->strides[old] != stride * left)
                return false;
            left *= from->dims[old];
        }
        reshaped.strides[axis] = stride;
        stride *= to->dims[axis];
        left /= to->dims[axis];
    }
    *result = reshaped;
    return true;
}

abr_walk abr_walk_start(const abr_shape *shape, const abr_view *views, int count, int64_t first)
{
    abr_walk walk = { .shape = shape, .views = views, .count = count };
    for (int v = 0; v < count; v++)
        walk.at[v] = views[v].offset;
    for (int axis = shape->rank; axis-- && first; first /= shape->dims[axis]) {
        walk.index[axis] = first % shape->dims[axis];
        for (int v = 0; v < count; v++)
            walk.at[v] += walk.index[axis] * views[v].strides[axis];
    }
    return walk;
}
