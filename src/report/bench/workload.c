#include "workload.h"

#include "util/pinned.h"
#include "util/tensors.h"

#define SEED 1

/* 0 if the batch is free. */
static int64_t fixed_batch(const abr_cascade *cascade)
{
    const abr_tensor *first = abr_model_input(cascade->model, 0);
    if (!first || first->rank < 1)
        return 1;
    return first->dims[0] < 0 ? 0 : CLAMP(first->dims[0], 1, G_MAXINT);
}

int workload_smallest_batch(const abr_cascade *cascade)
{
    return (int)MAX(fixed_batch(cascade), 1);
}

/* A free first dimension takes the batch. The other free ones take the size, so a lone one is the width. */
static bool bind_shape(abr_tensor *shape, const abr_settings *settings, int batch, GError **error)
{
    if (shape->rank < 0)
        return fail(error, "the model does not say what shape its input '%s' has", shape->name);
    const int sides[] = { settings->width, settings->height };
    size_t used = 0;
    for (int i = shape->rank - 1; i >= 0; i--) {
        if (shape->dims[i] >= 0)
            continue;
        if (i > 0 && used == G_N_ELEMENTS(sides))
            return fail(error, "input '%s' leaves more sizes open than --size can give", shape->name);
        shape->dims[i] = i == 0 ? batch : sides[used++];
        if (shape->dims[i] == 0)
            return fail_usage(error, "input '%s' leaves a size open: give --size", shape->name);
    }
    return true;
}

static void on_result(abr_result *result, void *context)
{
    workload *work = context;
    const abr_result_info *info = abr_result_describe(result);
    if (info->error)
        work->failure = *info->error;
    else
        stages_add(&work->sums, info);
}

static bool make_inputs(workload *work, const abr_cascade *cascade, int batch, const workload *larger, GError **error)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (size_t i = 0; i < cascade->info->input_count; i++) {
        abr_tensor shape = *abr_model_input(cascade->model, i);
        if (!bind_shape(&shape, &cascade->settings, batch, error))
            return false;
        shape.data = larger ? larger->request.inputs[i]->data : NULL;
        abr_tensor *input = larger ? g_memdup2(&shape, sizeof shape) : tensor_random(&shape, random, error);
        if (!input)
            return false;
        g_ptr_array_add(work->inputs, input);
        if (!larger)
            g_ptr_array_add(work->pins, pinned_adopt(input->data, abr_tensor_bytes(input)));
    }
    work->request.inputs = (const abr_tensor *const *)work->inputs->pdata;
    work->request.input_count = work->inputs->len;
    return true;
}

static bool open_stream(workload *work, GError **error)
{
    abr_stream_options stream_options = ABR_INIT(abr_stream_options);
    stream_options.on_result = on_result;
    stream_options.context = work;
    stream_options.depth = work->requests;
    work->stream = abr_stream_create(work->model, &stream_options, &work->failure);
    return work->stream || fail_library(error, &work->failure);
}

workload *workload_create(const abr_cascade *cascade, int batch, const workload *larger, GError **error)
{
    const int64_t fixed = fixed_batch(cascade);
    if (fixed && batch % fixed != 0) {
        fail_usage(error, "--batch %d is no multiple of the model's fixed batch of %d", batch, (int)fixed);
        return NULL;
    }
    workload *work = g_new(workload, 1);
    *work = (workload){ .model = cascade->model,
                        .inputs = g_ptr_array_new_with_free_func(g_free),
                        .pins = g_ptr_array_new_with_free_func(pinned_free),
                        .request = ABR_INIT(abr_request),
                        .requests = fixed ? (int)(batch / fixed) : 1,
                        .resized = cascade->settings.height != cascade->info->height ||
                                   cascade->settings.width != cascade->info->width };
    if (make_inputs(work, cascade, batch / work->requests, larger, error) &&
        (work->requests == 1 || open_stream(work, error)))
        return work;
    workload_destroy(work);
    return NULL;
}

void workload_destroy(workload *work)
{
    if (!work)
        return;
    abr_stream_destroy(work->stream);
    g_ptr_array_unref(work->pins);
    g_ptr_array_unref(work->inputs);
    g_free(work);
}

bool workload_run(workload *work, GError **error)
{
    abr_error cause;
    if (!work->stream) {
        g_autoptr(abr_result) result = abr_model_run(work->model, &work->request, &cause);
        if (result)
            on_result(result, work);
        return result || fail_library(error, &cause);
    }
    for (int i = 0; i < work->requests; i++)
        if (!abr_stream_submit(work->stream, &work->request, &cause))
            return fail_library(error, &cause);
    abr_stream_drain(work->stream);
    return work->failure.code == ABR_OK || fail_library(error, &work->failure);
}

abr_result *workload_profile(const workload *work, GError **error)
{
    abr_request request = work->request;
    request.profile = true;
    abr_error cause;
    abr_result *result = abr_model_run(work->model, &request, &cause);
    /* A graph whose shapes do not agree at this size may be sound at another. */
    if (!result && work->resized && cause.code == ABR_BAD_MODEL)
        fail_usage(error, "%s", cause.message);
    else if (!result)
        fail_library(error, &cause);
    return result;
}
