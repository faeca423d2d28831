#include "backend/cpu/incremental/update.h"

#include "backend/cpu/incremental/cache.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { COMPARED_FLOATS = 16384 }; /* In a tile that only compares. */

static abr_mask mask_of(const abr_update *u, const abr_cached_tensor *tensor, abr_mask_name name)
{
    uint64_t *masks = (uint64_t *)(u->pass->workspace + u->incremental->masks->index + tensor->masks);
    return (abr_mask){ masks + name * abr_grid_words(&tensor->grid),
                       name == ABR_BLOCKS ? &tensor->blocks->grid : &tensor->grid };
}

static abr_mask cleared(const abr_update *u, const abr_cached_tensor *tensor, abr_mask_name name)
{
    const abr_mask mask = mask_of(u, tensor, name);
    abr_mask_clear(mask);
    return mask;
}

/* Adds the pixels that read a pixel of one of its inputs' masks. */
static void add_readers(const abr_update *u, const abr_cached_tensor *tensor, abr_mask to, abr_mask_name name)
{
    for (const abr_link *link = tensor->links; link != tensor->links + tensor->link_count; link++)
        if (link->from)
            abr_reach_forward(&link->reach, to, mask_of(u, link->from, name));
}

/* Whether Winograd's method is the quicker way to these pixels, which lie in these blocks. */
static bool blocks_pay(const abr_cached_tensor *tensor, int64_t pixels, int64_t blocks)
{
    /* In multiply-adds: fetching a weight, transforming a point of a channel, and finishing an output. */
    enum { FETCH = 10, TRANSFORM = 8, FINISH = 10 };
    const abr_step *direct = tensor->blocks->direct;
    if (!direct)
        return true;
    const double out = (double)tensor->channels, filters = (double)direct->products / 9, depth = filters / out;
    const double points = (double)tensor->step->products / filters, area = ABR_WINOGRAD_BLOCK * ABR_WINOGRAD_BLOCK;
    return (double)blocks * (points * (filters + TRANSFORM * (depth + out)) + area * FINISH * out) +
               FETCH * ABR_WINOGRAD_WEIGHTS * ABR_WINOGRAD_WEIGHTS * filters <
           (double)pixels * (9 * filters + FINISH * out) + FETCH * 9 * filters;
}

/* Cuts the pass's region evenly, into pieces of at most `most` pixels and `tiles` tiles. The plan's pieces suit a whole
 * tensor, and a small region would be too few of them to keep idle workers busy. */
static int64_t grain_for(const abr_pass *pass, int64_t most, int64_t tiles)
{
    enum { TILES_PER_WORKER = 4 };
    const int64_t pixels = pass->region->pixels, workers = abr_worker_parallelism(pass->worker);
    int64_t pieces = abr_divide_up(pixels, most);
    if (workers > 1)
        pieces = abr_round_up(abr_max(pieces, TILES_PER_WORKER * workers / tiles), tiles > 1 ? 1 : workers);
    return abr_min(abr_round_up(abr_divide_up(pixels, pieces), ABR_GEMM_ROWS), most);
}

static void provide(abr_update *u, const abr_cached_tensor *tensor);

/* Computes the tensor's needed pixels, or a few more, after bringing in what they read. */
static void compute(abr_update *u, const abr_cached_tensor *tensor, const abr_update_masks *masks)
{
    const abr_mask needed = mask_of(u, tensor, ABR_NEEDED), present = mask_of(u, tensor, ABR_PRESENT);
    const abr_step *step = tensor->step;
    abr_mask counted = needed;
    if (tensor->blocks) {
        const abr_mask blocks = cleared(u, tensor, ABR_BLOCKS);
        abr_reach_forward(&tensor->blocks->pixels, blocks, needed);
        if (u->full || blocks_pay(tensor, abr_mask_count(needed), abr_mask_count(blocks)))
            abr_reach_back(&tensor->blocks->pixels, needed, counted = blocks);
        else
            step = tensor->blocks->direct;
    }
    for (const abr_link *link = tensor->links; link != tensor->links + tensor->link_count; link++)
        if (link->from && link->from->kind != ABR_TENSOR_COMPARED) {
            const bool in_patches = link == tensor->links && step && step->in_blocks;
            abr_reach_back(in_patches ? &tensor->blocks->patch : &link->reach, cleared(u, link->from, ABR_NEEDED),
                           needed);
            provide(u, link->from);
        }
    for (int64_t i = 0, words = abr_grid_words(&tensor->grid); i < words; i++)
        present.bits[i] |= needed.bits[i];
    if (!step && !masks)
        return;

    abr_pass *pass = u->pass;
    const abr_region region = abr_mask_region(counted, (abr_run *)(pass->workspace + u->incremental->runs->index));
    pass->region = &region;
    pass->grain = step ? grain_for(pass, step->grain, step->tiles)
                       : grain_for(pass, abr_divide_up(COMPARED_FLOATS, tensor->channels), 1);
    if (masks)
        abr_cache_update(tensor, pass, step, masks);
    else
        abr_step_share(step, pass);
    pass->region = NULL;
    if (step) {
        u->products += step->products * region.pixels;
        abr_step_ended(step, pass);
    }
}

/* Makes the tensor's needed pixels present. */
static void provide(abr_update *u, const abr_cached_tensor *tensor)
{
    const abr_mask needed = mask_of(u, tensor, ABR_NEEDED), present = mask_of(u, tensor, ABR_PRESENT);
    uint64_t any = 0;
    for (int64_t i = 0, words = abr_grid_words(&tensor->grid); i < words; i++) {
        any |= needed.bits[i] &= ~present.bits[i];
        present.bits[i] |= needed.bits[i];
    }
    if (any && tensor->kind == ABR_TENSOR_RECOMPUTED)
        compute(u, tensor, NULL);
    else if (any)
        abr_cache_load(tensor, u->pass, needed);
}

static void provide_all(abr_update *u, const abr_cached_tensor *tensor)
{
    const abr_mask needed = mask_of(u, tensor, ABR_NEEDED);
    if (tensor->demand)
        memcpy(needed.bits, mask_of(u, tensor, ABR_DUE).bits, abr_grid_words(&tensor->grid) * sizeof *needed.bits);
    else
        abr_mask_fill(needed);
    provide(u, tensor);
}

static abr_record *record_of(const abr_update *u, const abr_cached_tensor *tensor)
{
    return (abr_record *)((char *)u->pass->sample->state.data + tensor->record);
}

/* A deferred tensor computes only what will be read. The rest stays stale until it is. */
static void update_deferred(abr_update *u, const abr_cached_tensor *tensor, abr_mask stale)
{
    const abr_mask wanted = mask_of(u, tensor, ABR_DUE), needed = mask_of(u, tensor, ABR_NEEDED);
    const abr_mask changed = mask_of(u, tensor, ABR_CHANGED);
    if (u->full)
        abr_mask_fill(stale);
    add_readers(u, tensor, stale, ABR_CHANGED);
    for (int64_t i = 0, words = abr_grid_words(&tensor->grid); i < words; i++) {
        changed.bits[i] = needed.bits[i] = stale.bits[i] & wanted.bits[i];
        stale.bits[i] &= ~wanted.bits[i];
    }
    if (abr_mask_any(needed))
        compute(u, tensor, &(abr_update_masks){ .stored = changed });
}

/* The row of a tensor at which the refresh has come to `at`. */
static int64_t refreshed_row(const abr_cached_tensor *tensor, int64_t at)
{
    if (at >= tensor->refresh_end)
        return tensor->grid.rows;
    const double share =
        (double)abr_max(at - tensor->refresh_first, 0) / (double)(tensor->refresh_end - tensor->refresh_first);
    return (int64_t)(share * (double)tensor->grid.rows) / ABR_WINOGRAD_BLOCK * ABR_WINOGRAD_BLOCK;
}

static void update_stored(abr_update *u, const abr_cached_tensor *tensor, abr_mask stale)
{
    const abr_mask changed = mask_of(u, tensor, ABR_CHANGED), touched = mask_of(u, tensor, ABR_TOUCHED);
    const abr_mask due = cleared(u, tensor, ABR_DUE), needed = mask_of(u, tensor, ABR_NEEDED);
    abr_record *record = record_of(u, tensor);
    if (tensor->kind == ABR_TENSOR_COMPARED && u->dirty)
        abr_mask_fill(due);
    add_readers(u, tensor, due, ABR_CHANGED);

    /* What the refresh stores starts as `touched`: all that is stale, or would be after this frame. */
    const int64_t words = abr_grid_words(&tensor->grid),
                  first = refreshed_row(tensor, u->refresh_first) * tensor->grid.words;
    const int64_t end = refreshed_row(tensor, u->refresh_end) * tensor->grid.words;
    for (int64_t i = first; i < end; i++)
        touched.bits[i] = stale.bits[i] | (tensor->exact ? 0 : due.bits[i]);
    uint64_t any = 0, left = 0;
    for (int64_t i = 0; i < words; i++)
        any |= needed.bits[i] = due.bits[i] | touched.bits[i];
    const float tolerance = tensor->exact ? 0 : u->pass->sample->state.tolerance;
    const float limit = fminf(tolerance * tolerance * record->mean_square * (float)tensor->channels, FLT_MAX);
    if (any)
        compute(u, tensor, &(abr_update_masks){ due, touched, limit, changed });

    const uint64_t inexact = limit > 0 ? UINT64_MAX : 0;
    for (int64_t i = 0; i < words; i++) {
        const uint64_t stored = changed.bits[i] | touched.bits[i];
        left |= stale.bits[i] = ((stale.bits[i] & ~due.bits[i]) | (due.bits[i] & inexact)) & ~stored;
        touched.bits[i] &= ~changed.bits[i];
    }
    u->dirty = u->dirty || any;
    u->up_to_date = u->up_to_date && !left;
    if (any && !tensor->exact &&
        ((first < end && end == words) || 2 * abr_mask_count(changed) > tensor->grid.rows * tensor->grid.width))
        record->mean_square = abr_cache_mean_square(tensor, u->pass);
}

static void compute_all(abr_update *u, const abr_cached_tensor *tensor, abr_mask stale)
{
    const abr_mask changed = mask_of(u, tensor, ABR_CHANGED);
    abr_mask_clear(stale);
    abr_mask_fill(changed);
    abr_mask_fill(mask_of(u, tensor, ABR_NEEDED));
    compute(u, tensor, u->bypass ? NULL : &(abr_update_masks){ .stored = changed });
    if (!u->bypass && !tensor->exact)
        record_of(u, tensor)->mean_square = abr_cache_mean_square(tensor, u->pass);
}

static void update_tensor(abr_update *u, const abr_cached_tensor *tensor)
{
    const abr_region *demanded =
        tensor->demand ? (const abr_region *)(u->pass->workspace + tensor->demand->index) : NULL;
    if (tensor->step)
        u->exact_products += demanded ? tensor->step->products * demanded->pixels : abr_step_products(tensor->step);
    cleared(u, tensor, ABR_PRESENT);
    if (tensor == u->incremental->frame)
        return;
    if (demanded)
        abr_mask_add_region(cleared(u, tensor, ABR_DUE), demanded);
    const abr_mask changed = cleared(u, tensor, ABR_CHANGED), touched = cleared(u, tensor, ABR_TOUCHED);
    if (tensor->kind == ABR_TENSOR_RECOMPUTED) {
        add_readers(u, tensor, changed, ABR_CHANGED);
        add_readers(u, tensor, touched, ABR_TOUCHED);
        return;
    }
    const abr_mask stale = { record_of(u, tensor)->stale, &tensor->grid };
    add_readers(u, tensor, stale, ABR_TOUCHED);
    (demanded ? update_deferred : u->full ? compute_all : update_stored)(u, tensor, stale);
}

void abr_update_stage(abr_update *u, const abr_stage *stage)
{
    if (stage->kind == ABR_STAGE_UPDATE) {
        update_tensor(u, stage->tensor);
    } else if (stage->kind == ABR_STAGE_PROVIDE) {
        provide_all(u, stage->tensor);
    } else {
        abr_step_run(stage->step, u->pass);
        const uint64_t products = stage->step->products * (stage->step->region ? u->pass->region->pixels : 1);
        u->products += products;
        u->exact_products += products;
    }
}

abr_mask abr_update_frame_mask(const abr_update *u, abr_mask_name name)
{
    return cleared(u, u->incremental->frame, name);
}
