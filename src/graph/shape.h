/* Shapes, and the strided views that lay them over memory. */
#ifndef ABR_GRAPH_SHAPE_H
#define ABR_GRAPH_SHAPE_H

#include <abreast/tensor.h>

#define ABR_MAX_ELEMENTS INT32_MAX

typedef struct {
    int rank;
    int64_t dims[ABR_MAX_RANK];
} abr_shape;

#define ABR_SHAPE(...) ((abr_shape){ sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t), { __VA_ARGS__ } })

/* Where each element lies, in elements. The stride of an axis of size 1 means nothing. */
typedef struct {
    int64_t offset;
    int64_t strides[ABR_MAX_RANK];
} abr_view;

/* A slice, transposition or broadcast, or several at once. The output's origin is at `start` in the input, and a step
 * along its axis i is `step[i]` along the input's axis `source[i]`. A broadcast axis has step 0. */
typedef struct {
    int64_t start[ABR_MAX_RANK];
    int source[ABR_MAX_RANK];
    int64_t step[ABR_MAX_RANK];
} abr_mapping;

/* Whether no size is negative, and the sizes other than 0 multiply to at most ABR_MAX_ELEMENTS. */
bool abr_shape_is_valid(const abr_shape *shape);
int64_t abr_shape_product(const abr_shape *shape, int first_axis, int end_axis);
int64_t abr_shape_elements(const abr_shape *shape);
bool abr_shape_equal(const abr_shape *a, const abr_shape *b);
/* NumPy's rule; false if they do not fit. `result` may be either. */
bool abr_shape_broadcast(const abr_shape *a, const abr_shape *b, abr_shape *result);
abr_shape abr_shape_of(const abr_tensor *tensor);
/* A nameless tensor of `samples` of that shape, stacked along the first axis. */
abr_tensor abr_tensor_of(abr_type type, const abr_shape *shape, int64_t samples, const void *data);

/* As "1x3x640x640", with "?" for a free size. Use it within one expression: abr_shape_text(&s).text */
typedef struct {
    char text[ABR_MAX_RANK * 21];
} abr_shape_name;
abr_shape_name abr_shape_text(const abr_shape *shape);

abr_mapping abr_mapping_identity(int rank);

/* Without gaps, with the axes in `order` from outermost to innermost; row-major if it is NULL. */
abr_view abr_view_dense(const abr_shape *shape, const int *order);
/* The view's axes from outermost to innermost, with those of size 1 first, and `last` at the end unless it is -1. */
void abr_view_order(const abr_shape *shape, const abr_view *view, int last, int order[ABR_MAX_RANK]);
/* The axis of size above 1 with the smallest stride, or -1. */
int abr_view_innermost(const abr_shape *shape, const abr_view *view);
bool abr_view_equal(const abr_shape *shape, const abr_view *a, const abr_view *b);
abr_view abr_view_map(const abr_view *view, const abr_mapping *mapping);
abr_view abr_view_broadcast(const abr_shape *from, const abr_view *view, const abr_shape *to);
/* The same elements in the same order, as another shape. False if strides cannot express that. */
bool abr_view_reshape(const abr_shape *from, const abr_view *view, const abr_shape *to, abr_view *result);

/* Walks a shape in row-major order, keeping the place in each of several views. */
#define ABR_WALK_VIEWS 4
typedef struct {
    const abr_shape *shape;
    const abr_view *views;
    int count;
    int64_t index[ABR_MAX_RANK];
    int64_t at[ABR_WALK_VIEWS];
} abr_walk;

/* Borrows the shape and the views. Starts at the element numbered `first`. */
abr_walk abr_walk_start(const abr_shape *shape, const abr_view *views, int count, int64_t first);

static inline void abr_walk_next(abr_walk *walk)
{
    for (int axis = walk->shape->rank; axis--;) {
        const bool wraps = ++walk->index[axis] == walk->shape->dims[axis];
        for (int v = 0; v < walk->count; v++)
            walk->at[v] += walk->views[v].strides[axis] * (wraps ? 1 - walk->index[axis] : 1);
        if (!wraps)
            return;
        walk->index[axis] = 0;
    }
}

#endif
