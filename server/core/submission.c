#include "server/core/submission.h"

#include "server/common/status.h"

GBytes *request_shapes(const validated_request *self)
{
    if (self->picture)
        return NULL;
    const size_t each = sizeof self->inputs->given.shape;
    char *shapes = g_malloc_n(self->input_count, each);
    for (size_t i = 0; i < self->input_count; i++)
        memcpy(shapes + i * each, self->inputs[i].given.shape, each);
    return g_bytes_new_take(shapes, self->input_count * each);
}

static bool needs_copy(const validated_input *input)
{
    const size_t alignment = input->spec ? abr_type_size(input->spec->type) : 1;
    return input->given.bytes && (input->range || (uintptr_t)input->given.data % alignment);
}

bool request_is_prepared(const validated_request *self)
{
    for (size_t i = 0; i < self->input_count; i++)
        if (needs_copy(&self->inputs[i]))
            return false;
    return !self->picture;
}

static bool fetch(validated_input *input, GError **error)
{
    if (!needs_copy(input))
        return true;
    if (!(input->copy = g_try_malloc(input->given.bytes)))
        return status_fail(error, STATUS_OVERLOADED, "no memory for an input of %zu bytes", input->given.bytes);
    if (!input->range)
        memcpy(input->copy, input->given.data, input->given.bytes);
    input->given.data = input->copy;
    return !input->range || region_read(input->range, input->copy, input->given.bytes, error);
}

uint64_t request_submit_picture(validated_request *self, abr_pipeline *pipeline, bool resets, void *user,
                                GError **error)
{
    if (resets)
        abr_pipeline_reset(pipeline);
    abr_frame frame;
    if (!fetch(self->inputs, error) || !picture_open(self->picture, &self->inputs->given, &frame, error))
        return 0;
    const abr_pipeline_input input = { sizeof input, &frame, self->frame, self->pts_ns, .user = user };
    abr_error cause;
    const uint64_t ticket = abr_pipeline_submit(pipeline, &input, &cause);
    if (!ticket && frame.release)
        frame.release(frame.owner);
    return ticket ? ticket : fail_as_library(error, &cause);
}

uint64_t request_submit_tensors(validated_request *self, abr_stream *stream, bool resets, void *user, GError **error)
{
    if (resets)
        abr_stream_reset(stream);
    for (size_t i = 0; i < self->input_count; i++)
        if (!fetch(&self->inputs[i], error))
            return 0;
    abr_request request = { .struct_size = sizeof request, .user = user };
    abr_tensor *tensors = g_newa(abr_tensor, self->input_count + 1);
    const abr_tensor **inputs = g_newa(const abr_tensor *, self->input_count + 1);
    for (size_t i = 0; i < self->input_count; i++) {
        const validated_input *input = &self->inputs[i];
        tensors[i] = (abr_tensor){ .struct_size = sizeof *tensors,
                                   .name = input->spec->name,
                                   .type = input->spec->type,
                                   .rank = input->spec->rank,
                                   .data = input->given.data };
        memcpy(tensors[i].dims, input->given.shape, sizeof tensors[i].dims);
        config_shape_for_graph(input->spec, &tensors[i]);
        inputs[i] = &tensors[i];
    }
    request.inputs = inputs;
    request.input_count = self->input_count;
    abr_error cause;
    const uint64_t ticket = abr_stream_submit(stream, &request, &cause);
    return ticket ? ticket : fail_as_library(error, &cause);
}
