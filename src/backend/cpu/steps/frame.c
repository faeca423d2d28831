/* FrameToTensor: colour conversion, resizing, padding and scaling in one pass, reading only the rows that it samples.
 * Each component is resized first, where it lies, so colour is converted at the model's size and not the camera's. */
#include "backend/cpu/planner.h"

#include "base/numbers.h"

#include <string.h>

enum { TILE_ROWS = 32 };

typedef struct {
    abr_step step;
    abr_place out;
    int64_t channels, width;
} frame_step;

/* One component's columns: for each of the input's, a place in the source's row and the weight of the next sample. */
typedef struct {
    int32_t *at;
    float *t;
    float *values;
} columns;

typedef struct {
    const abr_picture *picture;
    const abr_format_info *format;
    const abr_kernels *kernels;
    columns components[3];
    float *blended; /* One row of a plane, between two of the source's. */
} sampler;

/* Where output `i` of `count` falls among a component's samples along one axis, with pixel centres aligned as in
 * OpenCV. `start` and `length` are the crop's, and `size` is the frame's. */
static abr_tap locate(int64_t i, int count, int start, int length, int size, int shift, bool cosited)
{
    double at = ((double)i + 0.5) * length / count - 0.5;
    at = start + (at < 0 ? 0 : at > length - 1 ? length - 1 : at);
    if (shift)
        at = (at - (cosited ? 0 : 0.5)) / 2;
    const int32_t last = (size - 1) >> shift, from = (int32_t)abr_clamp((int64_t)at, 0, last);
    const float t = at > from && from < last ? (float)(at - from) : 0;
    return (abr_tap){ from, from + (t > 0), t };
}

static void locate_columns(sampler *s, int64_t first, int64_t end)
{
    const abr_picture *picture = s->picture;
    for (int c = 0; c < s->format->component_count; c++) {
        const abr_component *component = &s->format->components[c];
        for (int64_t x = first; x < end; x++) {
            const abr_tap tap =
                locate(x - picture->target.x, picture->target.width, picture->crop.x, picture->crop.width,
                       picture->frame.width, component->shift_x, picture->frame.chroma_site != ABR_CHROMA_CENTER);
            s->components[c].at[x] = tap.from * component->step + component->offset;
            s->components[c].t[x] = tap.t;
        }
    }
}

static void sample_plane(const sampler *s, int plane, int64_t y, int64_t first, int64_t end)
{
    const abr_picture *picture = s->picture;
    const abr_frame *frame = &picture->frame;
    int64_t low = INT64_MAX, high = 0;
    int shift = 0;
    for (int c = 0; c < s->format->component_count; c++)
        if (s->format->components[c].plane == plane) {
            low = abr_min(low, s->components[c].at[first]);
            high = abr_max(high, s->components[c].at[end - 1] + s->format->components[c].step + 1);
            shift = s->format->components[c].shift_y;
        }
    const abr_tap tap = locate(y - picture->target.y, picture->target.height, picture->crop.y, picture->crop.height,
                               frame->height, shift, frame->chroma_site == ABR_CHROMA_TOP_LEFT);
    /* The last sample's neighbour has no weight, but must be a number. */
    const int64_t readable = abr_min(high, abr_plane_row_bytes(frame, plane));
    s->kernels->blend_bytes(s->blended + low, frame->planes[plane] + tap.from * frame->strides[plane] + low,
                            frame->planes[plane] + tap.to * frame->strides[plane] + low, tap.t, readable - low);
    memset(s->blended + readable, 0, (high - readable) * sizeof *s->blended);

    for (int c = 0; c < s->format->component_count; c++)
        if (s->format->components[c].plane == plane) {
            const columns *own = &s->components[c];
            s->kernels->resample(own->values + first, s->blended, own->at + first, own->t + first,
                                 s->format->components[c].step, end - first);
        }
}

static void sample_row(const sampler *s, int64_t y, int64_t first, int64_t end)
{
    for (int plane = 0; plane < s->format->plane_count; plane++)
        sample_plane(s, plane, y, first, end);
    float *rows[3];
    for (int c = 0; c < 3; c++) {
        rows[c] = s->components[c].values + first;
        if (c >= s->format->component_count)
            memset(rows[c], 0, (end - first) * sizeof *rows[c]);
    }
    s->kernels->color(rows, &s->picture->coloring, end - first);
}

static void run_frame(const abr_step *step, const abr_pass *pass, size_t tile, void *scratch)
{
    const frame_step *f = (const frame_step *)step;
    const abr_picture *picture = pass->sample->picture;
    const abr_rect *target = &picture->target;
    sampler s = { .picture = picture, .format = abr_frame_format(&picture->frame, NULL), .kernels = pass->kernels };
    float *values = scratch;
    for (int c = 0; c < 3; c++)
        s.components[c] =
            (columns){ (int32_t *)(values + (3 + c) * f->width), values + (6 + c) * f->width, values + c * f->width };
    s.blended = values + 9 * f->width;

    const int64_t left = abr_clamp(target->x, 0, f->width),
                  right = abr_clamp(target->x + target->width, left, f->width);
    bool located = false;
    abr_cursor cursor = abr_step_cursor(step, tile);
    for (abr_run run; abr_cursor_next(&cursor, &run);) {
        const int64_t stop = run.x + run.length;
        const bool padding_only = run.y < target->y || run.y >= target->y + target->height;
        const int64_t first = padding_only ? stop : abr_clamp(left, run.x, stop), end = abr_clamp(right, first, stop);
        if (first < end) {
            if (!located)
                locate_columns(&s, left, right);
            located = true;
            sample_row(&s, run.y, first, end);
        }
        for (int c = 0; c < f->channels; c++) {
            const float padding = picture->padding[c];
            for (int64_t x = run.x; x < first; x++)
                s.components[c].values[x] = padding;
            for (int64_t x = end; x < stop; x++)
                s.components[c].values[x] = padding;
        }
        pass->kernels->copy(abr_place_run(&f->out, pass, &run), f->out.view.strides[3],
                            (abr_matrix_view){ values + run.x, 1, f->width }, run.length, f->channels);
    }
}

void abr_plan_frame(abr_planner *p, abr_place out)
{
    frame_step *s = abr_plan_step(p, sizeof *s, run_frame, "frame to tensor");
    if (!s)
        return;
    const int64_t *size = p->node->output->shape.dims;
    *s = (frame_step){ s->step, abr_plan_use(p, out), size[1], size[3] };
    s->step.prepares = true;
    abr_plan_region(p, &s->step, abr_plan_grain(p, size[2], TILE_ROWS, 1) * size[3]);
}
