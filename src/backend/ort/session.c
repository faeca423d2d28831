#include "backend/ort/session.h"

#include "backend/ort/ort.h"
#include "base/numbers.h"

#include <string.h>

/* One run's copies can hide behind another's kernels. More would only take the device's memory. */
enum { GPU_WORKSPACES = 2 };

static bool add_workspace(abr_ort_session *session, abr_error *err)
{
    abr_ort_workspace *workspace = ABR_NEW(&session->arena, abr_ort_workspace, 1, err);
    if (!workspace || !(workspace->inputs = ABR_NEW(&session->arena, abr_tensor, session->network->input_count, err)) ||
        !(workspace->outputs = ABR_NEW(&session->arena, abr_tensor, session->network->output_count, err)) ||
        !ABR_ORT(ABR_NO_MEMORY, err, CreateIoBinding, session->handle, &workspace->binding))
        return false;
    workspace->next = session->free;
    session->free = workspace;
    return true;
}

bool abr_ort_session_init(abr_ort_session *session, const abr_target *target, abr_error *err)
{
    pthread_mutex_init(&session->lock, NULL);
    pthread_cond_init(&session->freed, NULL);
    session->network = target->network;
    session->threads = target->threads;
    if (!abr_ort_open(err) || !(session->handle = abr_ort_open_provider(target, &session->folder, err)) ||
        (!target->network->unsupported && !abr_ort_describe_session(session->handle, target->network, err)))
        return false;
    for (int64_t i = target->backend->on_gpu ? abr_min(GPU_WORKSPACES, session->threads) : session->threads; i--;)
        if (!add_workspace(session, err))
            return false;
    return true;
}

void abr_ort_session_free(abr_ort_session *session)
{
    for (abr_ort_workspace *workspace = session->free; workspace; workspace = workspace->next) {
        abr_ort.ReleaseIoBinding(workspace->binding);
        abr_pages_free(&workspace->staging);
    }
    if (session->handle)
        abr_ort.ReleaseSession(session->handle);
    abr_ort_folder_remove(&session->folder);
    abr_arena_free(&session->arena);
    pthread_cond_destroy(&session->freed);
    pthread_mutex_destroy(&session->lock);
}

abr_ort_workspace *abr_ort_workspace_take(abr_ort_session *session, size_t bytes, abr_error *err)
{
    pthread_mutex_lock(&session->lock);
    while (!session->free)
        pthread_cond_wait(&session->freed, &session->lock);
    abr_ort_workspace *workspace = session->free;
    session->free = workspace->next;
    pthread_mutex_unlock(&session->lock);
    memset(workspace->outputs, 0, session->network->output_count * sizeof *workspace->outputs);
    if (workspace->staging.data && workspace->staging.bytes >= bytes)
        return workspace;
    abr_pages_free(&workspace->staging);
    if (abr_pages_allocate(&workspace->staging, bytes, true, err))
        return workspace;
    abr_ort_workspace_return(session, workspace);
    return NULL;
}

void abr_ort_workspace_return(abr_ort_session *session, abr_ort_workspace *workspace)
{
    for (size_t i = 0; i < workspace->value_count; i++)
        abr_ort.ReleaseValue(workspace->values[i]);
    if (workspace->values)
        ABR_ORT(ABR_NO_MEMORY, NULL, AllocatorFree, abr_ort.allocator, workspace->values);
    workspace->values = NULL;
    workspace->value_count = 0;
    abr_ort.ClearBoundInputs(workspace->binding);
    abr_ort.ClearBoundOutputs(workspace->binding);

    pthread_mutex_lock(&session->lock);
    workspace->next = session->free;
    session->free = workspace;
    pthread_cond_signal(&session->freed);
    pthread_mutex_unlock(&session->lock);
}

static bool bind_memory(OrtStatus *(*bind)(OrtIoBinding *, const char *, const OrtValue *),
                        const abr_ort_workspace *workspace, const char *name, const abr_tensor *tensor, abr_error *err)
{
    OrtValue *value;
    if (!ABR_ORT(ABR_BAD_ARGUMENT, err, CreateTensorWithDataAsOrtValue, abr_ort.host, (void *)tensor->data,
                 abr_tensor_bytes(tensor), tensor->dims, tensor->rank, tensor->type, &value))
        return false;
    const bool bound = abr_ort_check(bind(workspace->binding, name, value), ABR_BAD_ARGUMENT, err);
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

static bool bind_all(const abr_network *network, const abr_ort_workspace *workspace, abr_error *err)
{
    for (size_t i = 0; i < network->input_count; i++)
        if (!bind_memory(abr_ort.BindInput, workspace, network->inputs[i]->tensor.name, &workspace->inputs[i], err))
            return false;
    for (size_t i = 0; i < network->output_count; i++) {
        const char *name = network->declared_outputs[i].name;
        if (first_namesake(network, i) == i &&
            !(workspace->outputs[i].data
                  ? bind_memory(abr_ort.BindOutput, workspace, name, &workspace->outputs[i], err)
                  : ABR_ORT(ABR_BAD_MODEL, err, BindOutputToDevice, workspace->binding, name, abr_ort.host)))
            return false;
    }
    return true;
}

static bool collect(const abr_network *network, abr_ort_workspace *workspace, abr_error *err)
{
    if (!ABR_ORT(ABR_NO_MEMORY, err, GetBoundOutputValues, workspace->binding, abr_ort.allocator, &workspace->values,
                 &workspace->value_count))
        return false;
    for (size_t i = 0, next = 0; i < network->output_count; i++) {
        const size_t first = first_namesake(network, i);
        if (first != i)
            workspace->outputs[i] = workspace->outputs[first];
        else if (!abr_ort_describe_value(workspace->values[next++], &workspace->outputs[i], err))
            return abr_error_prefix(err, "output '%s'", network->declared_outputs[i].name);
    }
    return true;
}

static int64_t count_runs(abr_ort_session *session, int change)
{
    pthread_mutex_lock(&session->lock);
    const int64_t now_ns = abr_now_ns();
    if (session->running)
        session->share_ns += (now_ns - session->changed_ns) * session->threads / session->running;
    session->changed_ns = now_ns;
    session->running += change;
    const int64_t share_ns = session->share_ns;
    pthread_mutex_unlock(&session->lock);
    return share_ns;
}

bool abr_ort_workspace_run(abr_ort_session *session, abr_ort_workspace *workspace, int64_t *core_ns, abr_error *err)
{
    *core_ns -= count_runs(session, 1);
    /* Binding an input starts its upload, if there is one. */
    const bool ran =
        bind_all(session->network, workspace, err) &&
        ABR_ORT(ABR_NO_DEVICE, err, SynchronizeBoundInputs, workspace->binding) &&
        ABR_ORT(ABR_BAD_ARGUMENT, err, RunWithBinding, session->handle, abr_ort.run_options, workspace->binding);
    *core_ns += count_runs(session, -1);
    return ran && collect(session->network, workspace, err);
}
