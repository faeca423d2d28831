/* One session, and the workspaces that run it. A run needs a workspace, so no more are in flight than there are
 * workspaces. */
#ifndef ABR_BACKEND_ORT_SESSION_H
#define ABR_BACKEND_ORT_SESSION_H

#include "backend/backend.h"
#include "backend/ort/folder.h"
#include "backend/ort/library.h"

#include <pthread.h>

typedef struct abr_ort_workspace {
    struct abr_ort_workspace *next; /* Among the free ones. */
    OrtIoBinding *binding;
    abr_tensor *inputs, *outputs; /* One for each of the model's. */
    OrtValue **values;            /* What the last run gave. */
    size_t value_count;
    abr_pages staging; /* For inputs that must be stacked or prepared, and a ragged output's rows. */
} abr_ort_workspace;

typedef struct {
    const abr_network *network;
    OrtSession *handle;
    abr_ort_folder folder;
    int threads;
    abr_arena arena;

    pthread_mutex_t lock;
    pthread_cond_t freed;
    abr_ort_workspace *free;
    /* ONNX Runtime does not say what its threads did, so the runs in flight are taken to share the cores equally.
     * `share_ns` is what one would have had so far, as of `changed_ns`. */
    int running;
    int64_t share_ns, changed_ns;
} abr_ort_session;

/* `session` is zeroed. Free it afterwards, whether this succeeds or not. */
bool abr_ort_session_init(abr_ort_session *session, const abr_target *target, abr_error *err);
void abr_ort_session_free(abr_ort_session *session);

/* Waits for a free one. Its `staging` has at least that many bytes. */
abr_ort_workspace *abr_ort_workspace_take(abr_ort_session *session, size_t bytes, abr_error *err);
void abr_ort_workspace_return(abr_ort_session *session, abr_ort_workspace *workspace);

/* Runs the session on the workspace's `inputs`, and adds to `core_ns`. An output that has `data` is offered that
 * memory. Each then gets its type, its shape and where it lies, which last until the workspace is returned. */
bool abr_ort_workspace_run(abr_ort_session *session, abr_ort_workspace *workspace, int64_t *core_ns, abr_error *err);

#endif
