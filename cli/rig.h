/* All the cameras of a run, each at its own pace or all on one trigger. */
#ifndef CLI_RIG_H
#define CLI_RIG_H

#include "camera.h"

typedef struct rig rig;
typedef void rig_observer(const rig *r);

struct rig {
    options opts; /* A shallow copy, with the gamma filled in. */
    run_state run;
    camera *cameras;
    int count;
    int depth;                /* Of each camera's stream. */
    _Atomic int64_t start_ns; /* When the frames began to run; 0 while they are preloaded. */
    histogram ticks;
    int64_t late_ticks;
    bool stuck;                  /* A source would not stop, and was left behind: end the process by _exit(). */
    rig_observer *show_progress; /* NULL while the sources are opened. */
};

/* The caller owns the result. Borrows all three. Touches no source, so it never hangs. */
rig *rig_create(const options *opts, const loaded_model *loaded, watch *w);

/* Opens the sources and runs them, calling `show_progress` now and then. Returns when every source has ended, or
 * `run.stop` is cancelled, and every result is written. What cannot be set up aborts the run; rig_finish() says why. */
void rig_run(rig *r, rig_observer *show_progress);

/* Completes --verify and the saved files. False if the run failed or had no frame, with `error` unset if that has
 * been reported. */
bool rig_finish(rig *r, GError **error);

void rig_destroy(rig *r);

#endif
