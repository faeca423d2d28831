/* One session, and the lanes that run it. A run needs a lane, so no more are in flight than there are lanes. */
#ifndef ABR_BACKEND_ORT_LANES_H
#define ABR_BACKEND_ORT_LANES_H

#include "backend/backend.h"
#include "backend/ort/folder.h"
#include "backend/ort/library.h"

#include <pthread.h>

typedef struct abr_ort_lane {
    struct abr_ort_lane *next; /* Among the free ones. */
    OrtIoBinding *binding;
    abr_tensor *inputs, *outputs; /* One for each of the model's. */
    OrtValue **values;            /* What the last run gave. */
    size_t value_count;
    abr_pages room; /* For its user. */
} abr_ort_lane;

typedef struct {
    const abr_network *network;
    OrtSession *session;
    abr_ort_folder folder;
    int threads;
    abr_arena arena;

    pthread_mutex_t lock;
    pthread_cond_t freed;
    abr_ort_lane *free;
    /* ONNX Runtime does not say what its threads did, so the runs in flight are taken to share the cores equally.
     * `share_ns` is what one would have had so far, as of `changed_ns`. */
    int running;
    int64_t share_ns, changed_ns;
} abr_ort_lanes;

/* `lanes` is zeroed. Free it afterwards, whether this succeeds or not. */
bool abr_ort_lanes_init(abr_ort_lanes *lanes, const abr_target *target, abr_error *err);
void abr_ort_lanes_free(abr_ort_lanes *lanes);

/* Waits for a free one. Its `room` has at least that many bytes. */
abr_ort_lane *abr_ort_lane_take(abr_ort_lanes *lanes, size_t bytes, abr_error *err);
void abr_ort_lane_return(abr_ort_lanes *lanes, abr_ort_lane *lane);

/* Runs the session on the lane's `inputs`, and adds to `core_ns`. An output that has `data` is offered that memory.
 * Each then gets its type, its shape and where it lies, which last until the lane is returned. */
bool abr_ort_lane_run(abr_ort_lanes *lanes, abr_ort_lane *lane, int64_t *core_ns, abr_error *err);

#endif
