#include "server/core/runtime.h"

static void run_posted(uv_async_t *wakeup)
{
    model_runtime *runtime = wakeup->data;
    uv_mutex_lock(&runtime->lock);
    GQueue posted = runtime->posted;
    g_queue_init(&runtime->posted);
    uv_mutex_unlock(&runtime->lock);
    for (GList *link; (link = g_queue_pop_head_link(&posted));) {
        const loop_task *task = link->data;
        task->run(task->context);
    }
    runtime->on_progress(runtime->context);
}

void runtime_open(model_runtime *runtime)
{
    if (uv_mutex_init(&runtime->lock) != 0 || uv_async_init(runtime->loop, &runtime->wakeup, run_posted) != 0)
        g_error("cannot add a handle to the loop");
    runtime->wakeup.data = runtime;
}

static void destroy_lock(uv_handle_t *wakeup)
{
    uv_mutex_destroy(&((model_runtime *)wakeup->data)->lock);
}

void runtime_close(model_runtime *runtime)
{
    uv_close((uv_handle_t *)&runtime->wakeup, destroy_lock);
}

void runtime_post(model_runtime *runtime, loop_task *task)
{
    task->link = (GList){ .data = task };
    uv_mutex_lock(&runtime->lock);
    g_queue_push_tail_link(&runtime->posted, &task->link);
    uv_mutex_unlock(&runtime->lock);
    uv_async_send(&runtime->wakeup);
}

typedef struct {
    uv_work_t request;
    model_runtime *runtime;
    task_fn *work, *after;
    void *context;
} work_item;

static void run_work(uv_work_t *request)
{
    const work_item *task = (work_item *)request;
    task->work(task->context);
}

static void end_work(uv_work_t *request, int status)
{
    (void)status;
    g_autofree work_item *task = (work_item *)request;
    if (task->after)
        task->after(task->context);
    task->runtime->work_count--;
    task->runtime->on_progress(task->runtime->context);
}

void runtime_queue_work(model_runtime *runtime, task_fn *work, task_fn *after, void *context)
{
    work_item *task = g_new(work_item, 1);
    *task = (work_item){ .runtime = runtime, .work = work, .after = after, .context = context };
    runtime->work_count++;
    uv_queue_work(runtime->loop, &task->request, run_work, end_work);
}

struct loop_timer {
    uv_timer_t timer;
    task_fn *expired;
};

static void on_timer(uv_timer_t *timer)
{
    ((loop_timer *)timer)->expired(timer->data);
}

loop_timer *loop_timer_start(model_runtime *runtime, uint64_t delay_ms, task_fn *expired, void *context)
{
    loop_timer *timer = g_new(loop_timer, 1);
    uv_timer_init(runtime->loop, &timer->timer);
    timer->timer.data = context;
    timer->expired = expired;
    uv_update_time(runtime->loop);
    uv_timer_start(&timer->timer, on_timer, delay_ms, 0);
    return timer;
}

static void free_timer(uv_handle_t *timer)
{
    g_free(timer);
}

void loop_timer_clear(loop_timer **timer)
{
    if (*timer)
        uv_close((uv_handle_t *)g_steal_pointer(timer), free_timer);
}
