#include "backend/workspace.h"

#include "base/numbers.h"

abr_place abr_place_make(abr_graph *graph, abr_type type, const abr_shape *shape, const int *order)
{
    static _Thread_local abr_buffer stand_in;
    abr_buffer *buffer = abr_graph_alloc(graph, 1, sizeof *buffer);
    buffer = buffer ? buffer : &stand_in;
    *buffer = (abr_buffer){ .type = type,
                            .bytes = abr_round_up(abr_shape_elements(shape) * abr_type_size(type), ABR_CACHE_LINE) };
    return (abr_place){ buffer, abr_view_dense(shape, order) };
}

void abr_workspace_use(abr_workspace_buffers *workspace, abr_buffer *buffer, size_t step)
{
    if (!buffer || buffer->storage != ABR_IN_WORKSPACE)
        return;
    if (!buffer->used) {
        buffer->used = true;
        buffer->first_step = step;
        *(workspace->last ? &workspace->last->next : &workspace->first) = buffer;
        workspace->last = buffer;
    }
    buffer->last_step = step;
}

size_t abr_workspace_lay_out(const abr_workspace_buffers *workspace)
{
    /* Each buffer takes the lowest gap that it fits, among those still alive, which are listed by offset. */
    abr_buffer *live = NULL;
    size_t total = 0;
    for (abr_buffer *buffer = workspace->first; buffer; buffer = buffer->next) {
        abr_buffer **link = &live;
        size_t offset = 0;
        while (*link) {
            if ((*link)->last_step < buffer->first_step) {
                *link = (*link)->next_live;
            } else if ((*link)->index - offset >= buffer->bytes) {
                break;
            } else {
                offset = (*link)->index + (*link)->bytes;
                link = &(*link)->next_live;
            }
        }
        buffer->index = offset;
        buffer->next_live = *link;
        *link = buffer;
        total = abr_max(total, offset + buffer->bytes);
    }
    return total;
}
