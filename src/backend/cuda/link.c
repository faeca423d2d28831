/* Gives each step its kernels, with a product's tiles, and its arguments. */
#include "backend/cuda/planner.h"

/* With fewer warps than this, a multiprocessor is left waiting for memory. */
enum { BUSY_WARPS = 8 };
/* The loop over a sum is unrolled to about this many tiles of a patch and a group. */
enum { UNROLLED_TILES = 72 };
enum { FIRST_LONG_MMA_SM = 80 };

/* The patch width that wastes fewest pixels. Among equals, squares suit masks and gates best. */
static int choose_patch_width(const abr_gemm_shape *s)
{
    static const int widths[][5] = { { 8, 16, 4, 2, 1 }, { 4, 8, 2, 16, 1 } };
    const bool sparse = s->form.skips || s->form.types[ABR_PASSED];
    int best = 0;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < ABR_COUNT(widths[0]); i++) {
        const int width = widths[sparse][i];
        const int64_t area = abr_round_up(s->plane.width, width) * abr_round_up(s->plane.height, ABR_PATCH / width);
        best = area < least ? width : best;
        least = abr_min(least, area);
    }
    return best;
}

/* The number of groups that wastes fewest channels, counting a slab's reading of the data as one more group. */
static int choose_groups(int channels)
{
    const int total = abr_pieces(channels, ABR_GROUP);
    int best = 1;
    for (int groups = 2; groups <= ABR_MOST_GROUPS; groups++)
        if (abr_pieces(total, groups) * (groups + 1) < abr_pieces(total, best) * (best + 1))
            best = groups;
    return best;
}

static int64_t warps_of(const abr_gemm_shape *s)
{
    return (int64_t)abr_gemm_tiles(s) * s->matrices.count * abr_gemm_slabs(s);
}

static abr_cuda_kernel product_kernel(abr_cuda_planner *p, abr_cuda_shape shape)
{
    abr_gemm_shape *s = &shape.gemm;
    const int blocks = abr_pieces(abr_gemm_length(s), abr_block_length(s->form.types[ABR_FIRST]));
    const int tiles = s->form.types[ABR_FIRST] == ABR_HALF ? UNROLLED_TILES : UNROLLED_TILES / 4;
    /* A block that is read one element at a time has loads enough in flight, and more would spill. */
    s->unrolled = s->read_vector == 1 ? 1 : (int)abr_clamp(tiles / (s->patches * s->groups), 1, abr_max(blocks, 1));
    const int64_t slabs = abr_gemm_slabs(s);
    return (abr_cuda_kernel){ abr_modules_add(&p->plan->modules, p->base.graph, ABR_KERNEL_gemm, &shape),
                              (unsigned)(abr_divide_up(warps_of(s) / slabs, ABR_WARPS) * slabs) };
}

/* A threshold is judged slab by slab, so an incremental sequence keeps one tile, and a batch gives a loop's results. */
static void link_product(abr_cuda_planner *p, abr_cuda_step *step, int most_samples)
{
    const abr_cuda_device *device = p->program->device;
    abr_gemm_shape *s = &step->shape.gemm;
    s->patch_width = choose_patch_width(s);
    s->patches = s->form.types[ABR_PASSED] ? 1 : ABR_MOST_PATCHES;
    s->groups = choose_groups(s->channels);
    s->short_mma =
        s->form.types[ABR_FIRST] == ABR_HALF && (device->sm < FIRST_LONG_MMA_SM || p->program->always_short_mma);

    const int64_t busy = p->program->always_wide ? 1 : (int64_t)device->multiprocessors * BUSY_WARPS;
    const bool one_tile = s->form.skips || s->form.thresholded;
    step->wide_from = one_tile ? 1 : s->form.types[ABR_PASSED] ? INT32_MAX : (int)abr_divide_up(busy, warps_of(s));
    if (step->wide_from <= most_samples)
        step->wide = product_kernel(p, step->shape);
    if (step->wide_from > 1) {
        abr_cuda_shape narrow = step->shape;
        narrow.gemm.patches = 1;
        narrow.gemm.groups = (int)abr_min(s->groups, 2);
        if (warps_of(&narrow.gemm) < busy)
            narrow.gemm.groups = 1;
        step->narrow = product_kernel(p, narrow);
    }

    abr_cuda_sequence *sequence = p->sequence;
    if (!step->node->demand)
        *(s->form.skips ? &sequence->skipping_products : &sequence->fixed_products) += step->info.multiply_adds;
    sequence->counted_products += s->form.skips ? warps_of(s) * abr_gemm_unit(s) : 0;
}

static void link_operand(abr_cuda_step *step, int o)
{
    static const int bases[] = { [ABR_IN_WORKSPACE] = ABR_FROM_WORKSPACE,
                                 [ABR_IN_CONSTANT] = ABR_FROM_ZERO,
                                 [ABR_IN_INPUT] = ABR_FROM_INPUTS,
                                 [ABR_IN_OUTPUT] = ABR_FROM_OUTPUTS };
    const abr_buffer *buffer = step->places[o].buffer;
    if (!buffer)
        return;
    const abr_cached_buffer *cached = buffer->note;
    step->shape.form.types[o] = abr_cuda_type(buffer->type);
    step->shape.form.bases[o] = cached ? ABR_FROM_STATE : bases[buffer->storage];
    step->arguments.operands[o] = (abr_cuda_operand){ cached ? cached->data : buffer->index, cached ? cached->mask : 0,
                                                      (int)step->places[o].view.offset };
}

void abr_cuda_link(abr_cuda_planner *p, int most_samples)
{
    abr_cuda_sequence *sequence = p->sequence;
    abr_workspace_buffers workspace = { 0 };
    for (const abr_cuda_step *step = sequence->steps; step; step = step->next)
        for (int o = 0; o < ABR_OPERANDS; o++)
            if (step->places[o].buffer && !step->places[o].buffer->note)
                abr_workspace_use(&workspace, step->places[o].buffer, step->arguments.step);
    sequence->workspace_bytes = abr_round_up(abr_workspace_lay_out(&workspace), ABR_DEVICE_ALIGNMENT);

    for (abr_cuda_step *step = sequence->steps; step; step = step->next) {
        for (int o = 0; o < ABR_OPERANDS; o++)
            link_operand(step, o);
        step->arguments.param_table = p->program->device->param_table.address;
        step->arguments.workspace_bytes = sequence->workspace_bytes;
        if (step->kind == ABR_KERNEL_gemm)
            link_product(p, step, most_samples);
        else
            step->wide = (abr_cuda_kernel){ abr_modules_add(&p->plan->modules, p->base.graph, step->kind, &step->shape),
                                            (unsigned)abr_divide_up(step->threads, ABR_CUDA_THREADS) };
    }
}
