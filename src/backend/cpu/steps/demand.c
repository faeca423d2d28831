/* The region that a deferred convolution must compute for the anchors that passed the gate. */
#include "backend/cpu/planner.h"

#include <string.h>

typedef struct {
    abr_step step;
    const abr_demand *demand;
    abr_shape shape;
    abr_place passed, marks, region;
} demand_step;

/* Marks the pixels within reach of a cell. */
static void mark_around(const demand_step *s, uint8_t *image, int64_t y, int64_t x)
{
    const int64_t *size = s->shape.dims, *reach = s->demand->reach;
    const int64_t left = abr_max(x - reach[1], 0), right = abr_min(x + reach[1] + 1, size[3]);
    for (int64_t row = abr_max(y - reach[0], 0); row < abr_min(y + reach[0] + 1, size[2]); row++)
        memset(image + row * size[3] + left, 1, right - left);
}

static void mark_row(const demand_step *s, const uint8_t *passed, uint8_t *image, int64_t y)
{
    const int64_t width = s->shape.dims[3], stride = s->demand->anchors.strides[3];
    if (stride == 1 && !memchr(passed, 1, width))
        return;
    for (int64_t x = 0; x < width; x++)
        if (passed[x * stride])
            mark_around(s, image, y, x);
}

static void run_demand(const abr_step *step, const abr_pass *pass, size_t tile, void *scratch)
{
    (void)tile, (void)scratch;
    const demand_step *s = (const demand_step *)step;
    const abr_demand *d = s->demand;
    const int64_t *size = s->shape.dims;
    const uint8_t *passed = (const uint8_t *)abr_buffer_address(s->passed.buffer, pass) + d->anchors.offset;
    uint8_t *marks = abr_buffer_address(s->marks.buffer, pass);
    abr_region *region = abr_buffer_address(s->region.buffer, pass);
    *region = (abr_region){ .runs = (abr_run *)(region + 1) };
    for (int32_t image = 0; image < size[0]; image++) {
        memset(marks, 0, size[2] * size[3]);
        for (int64_t y = 0; y < size[2]; y++)
            for (int64_t k = 0; k < d->repeats; k++)
                mark_row(s, passed + image * d->anchors.strides[0] + y * d->anchors.strides[2] + k * d->repeat_stride,
                         marks, y);
        for (int32_t y = 0; y < size[2]; y++)
            abr_region_add_marked(region, image, y, marks + y * size[3], (int32_t)size[3]);
    }
}

abr_buffer *abr_plan_demand(abr_planner *p)
{
    demand_step *s = abr_plan_step(p, sizeof *s, run_demand, "region");
    if (!s)
        return NULL;
    s->demand = p->base.node->demand;
    s->shape = p->base.node->output->shape;
    const int64_t *size = s->shape.dims, most_runs = size[0] * size[2] * abr_divide_up(size[3], 2);
    s->passed = abr_plan_use(p, abr_lower_place(&p->base, s->demand->gate));
    s->marks = abr_plan_use(p, abr_place_make(p->base.graph, ABR_UINT8, &ABR_SHAPE(size[2], size[3]), NULL));
    s->region = abr_plan_use(p, abr_place_make(p->base.graph, ABR_UINT8,
                                               &ABR_SHAPE(sizeof(abr_region) + most_runs * sizeof(abr_run)), NULL));
    return s->region.buffer;
}
