#include "backend/ort/lanes.h"

#include "backend/ort/describe.h"
#include "backend/ort/ort.h"
#include "base/numbers.h"

#include <string.h>

/* One run's copies can hide behind another's kernels. More would only take the device's memory. */
enum { GPU_LANES = 2 };

static bool add_lane(abr_ort_lanes *lanes, abr_error *err)
{
    abr_ort_lane *lane = ABR_NEW(&lanes->arena, abr_ort_lane, 1, err);
    if (!lane || !(lane->inputs = ABR_NEW(&lanes->arena, abr_tensor, lanes->network->input_count, err)) ||
        !(lane->outputs = ABR_NEW(&lanes->arena, abr_tensor, lanes->network->output_count, err)) ||
        !ABR_ORT(ABR_NO_MEMORY, err, CreateIoBinding, lanes->session, &lane->binding))
        return false;
    lane->next = lanes->free;
    lanes->free = lane;
    return true;
}

bool abr_ort_lanes_init(abr_ort_lanes *lanes, const abr_target *target, abr_error *err)
{
    pthread_mutex_init(&lanes->lock, NULL);
    pthread_cond_init(&lanes->freed, NULL);
    lanes->network = target->network;
    lanes->threads = target->threads;
    if (!abr_ort_open(err) || !(lanes->session = abr_ort_session_create(target, &lanes->folder, err)) ||
        (!target->network->unsupported && !abr_ort_describe_session(lanes->session, target->network, err)))
        return false;
    for (int64_t i = target->backend->on_gpu ? abr_min(GPU_LANES, lanes->threads) : lanes->threads; i--;)
        if (!add_lane(lanes, err))
            return false;
    return true;
}

void abr_ort_lanes_free(abr_ort_lanes *lanes)
{
    for (abr_ort_lane *lane = lanes->free; lane; lane = lane->next) {
        abr_ort.ReleaseIoBinding(lane->binding);
        abr_pages_free(&lane->room);
    }
    if (lanes->session)
        abr_ort.ReleaseSession(lanes->session);
    abr_ort_folder_remove(&lanes->folder);
    abr_arena_free(&lanes->arena);
    pthread_cond_destroy(&lanes->freed);
    pthread_mutex_destroy(&lanes->lock);
}

abr_ort_lane *abr_ort_lane_take(abr_ort_lanes *lanes, size_t bytes, abr_error *err)
{
    pthread_mutex_lock(&lanes->lock);
    while (!lanes->free)
        pthread_cond_wait(&lanes->freed, &lanes->lock);
    abr_ort_lane *lane = lanes->free;
    lanes->free = lane->next;
    pthread_mutex_unlock(&lanes->lock);
    memset(lane->outputs, 0, lanes->network->output_count * sizeof *lane->outputs);
    if (lane->room.data && lane->room.bytes >= bytes)
        return lane;
    abr_pages_free(&lane->room);
    if (abr_pages_allocate(&lane->room, bytes, true, err))
        return lane;
    abr_ort_lane_return(lanes, lane);
    return NULL;
}

void abr_ort_lane_return(abr_ort_lanes *lanes, abr_ort_lane *lane)
{
    for (size_t i = 0; i < lane->value_count; i++)
        abr_ort.ReleaseValue(lane->values[i]);
    if (lane->values)
        ABR_ORT(ABR_NO_MEMORY, NULL, AllocatorFree, abr_ort.allocator, lane->values);
    lane->values = NULL;
    lane->value_count = 0;
    abr_ort.ClearBoundInputs(lane->binding);
    abr_ort.ClearBoundOutputs(lane->binding);

    pthread_mutex_lock(&lanes->lock);
    lane->next = lanes->free;
    lanes->free = lane;
    pthread_cond_signal(&lanes->freed);
    pthread_mutex_unlock(&lanes->lock);
}

static bool bind_memory(OrtStatus *(*bind)(OrtIoBinding *, const char *, const OrtValue *), const abr_ort_lane *lane,
                        const char *name, const abr_tensor *tensor, abr_error *err)
{
    OrtValue *value;
    if (!ABR_ORT(ABR_BAD_ARGUMENT, err, CreateTensorWithDataAsOrtValue, abr_ort.host, (void *)tensor->data,
                 abr_tensor_bytes(tensor), tensor->dims, tensor->rank, tensor->type, &value))
        return false;
    const bool bound = abr_ort_check(bind(lane->binding, name, value), ABR_BAD_ARGUMENT, err);
    abr_ort.ReleaseValue(value);
    return bound;
}

/* The place of the first output with this one's name. A file may list one twice, and a binding has each once. */
static size_t first_namesake(const abr_network *network, size_t index)
{
    size_t first = 0;
    while (network->outputs[first] != network->outputs[index])
        first++;
    return first;
}

static bool bind_all(const abr_network *network, const abr_ort_lane *lane, abr_error *err)
{
    for (size_t i = 0; i < network->input_count; i++)
        if (!bind_memory(abr_ort.BindInput, lane, network->inputs[i]->tensor.name, &lane->inputs[i], err))
            return false;
    for (size_t i = 0; i < network->output_count; i++) {
        const char *name = network->declared_outputs[i].name;
        if (first_namesake(network, i) == i &&
            !(lane->outputs[i].data
                  ? bind_memory(abr_ort.BindOutput, lane, name, &lane->outputs[i], err)
                  : ABR_ORT(ABR_BAD_MODEL, err, BindOutputToDevice, lane->binding, name, abr_ort.host)))
            return false;
    }
    return true;
}

static bool collect(const abr_network *network, abr_ort_lane *lane, abr_error *err)
{
    if (!ABR_ORT(ABR_NO_MEMORY, err, GetBoundOutputValues, lane->binding, abr_ort.allocator, &lane->values,
                 &lane->value_count))
        return false;
    for (size_t i = 0, next = 0; i < network->output_count; i++) {
        const size_t first = first_namesake(network, i);
        if (first != i)
            lane->outputs[i] = lane->outputs[first];
        else if (!abr_ort_describe_value(lane->values[next++], &lane->outputs[i], err))
            return abr_error_prefix(err, "output '%s'", network->declared_outputs[i].name);
    }
    return true;
}

static int64_t count_runs(abr_ort_lanes *lanes, int change)
{
    pthread_mutex_lock(&lanes->lock);
    const int64_t now_ns = abr_now_ns();
    if (lanes->running)
        lanes->share_ns += (now_ns - lanes->changed_ns) * lanes->threads / lanes->running;
    lanes->changed_ns = now_ns;
    lanes->running += change;
    const int64_t share_ns = lanes->share_ns;
    pthread_mutex_unlock(&lanes->lock);
    return share_ns;
}

bool abr_ort_lane_run(abr_ort_lanes *lanes, abr_ort_lane *lane, int64_t *core_ns, abr_error *err)
{
    *core_ns -= count_runs(lanes, 1);
    /* Binding an input starts its upload, if there is one. */
    const bool ran = bind_all(lanes->network, lane, err) &&
                     ABR_ORT(ABR_NO_DEVICE, err, SynchronizeBoundInputs, lane->binding) &&
                     ABR_ORT(ABR_BAD_ARGUMENT, err, RunWithBinding, lanes->session, abr_ort.run_options, lane->binding);
    *core_ns += count_runs(lanes, -1);
    return ran && collect(lanes->network, lane, err);
}
