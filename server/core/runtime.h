/* What all models share: the event loop, the engine and shared memory; and tasks, workers and timers on that loop. */
#ifndef SERVER_CORE_RUNTIME_H
#define SERVER_CORE_RUNTIME_H

#include "server/regions/regions.h"

#include <abreast/abreast.h>
#include <uv.h>

typedef void task_fn(void *context);

/* A task for runtime_post(). Its owner keeps it until it has run. */
typedef struct {
    task_fn *run;
    void *context;
    GList link;
} loop_task;

typedef struct {
    uv_loop_t *loop;
    abr_engine *engine;
    regions *regions;
    GQueue calls;         /* Every call that is accepted and not yet answered. */
    size_t work_count;    /* Given to runtime_queue_work(), and not yet ended. */
    task_fn *on_progress; /* Called with `context` after posted tasks have run, or work has ended. */
    void *context;
    uv_async_t wakeup;
    uv_mutex_t lock;
    GQueue posted;
} model_runtime;

/* Set `loop`, `on_progress` and `context` first. Close it when there are no calls and no work. */
void runtime_open(model_runtime *runtime);
void runtime_close(model_runtime *runtime);

/* Runs `task` on the loop, later. The only call here that is safe from any thread. */
void runtime_post(model_runtime *runtime, loop_task *task);

/* Runs `work` on a worker, and then `after`, which may be NULL, on the loop. */
void runtime_queue_work(model_runtime *runtime, task_fn *work, task_fn *after, void *context);

/* A timer that expires once. The caller clears it, before or after that. */
typedef struct loop_timer loop_timer;
loop_timer *loop_timer_start(model_runtime *runtime, uint64_t delay_ms, task_fn *expired, void *context);
void loop_timer_clear(loop_timer **timer); /* Accepts a pointer to NULL, and leaves one. */

#endif
