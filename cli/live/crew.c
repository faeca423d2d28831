#include "crew.h"

#include "util/await.h"

/* How long the sources of a stopped run have to hang up. */
#define GRACE_NS (600 * (int64_t)GST_MSECOND)
#define RECHECK_NS (20 * (int64_t)GST_MSECOND)
#define PROGRESS_INTERVAL_NS (200 * (int64_t)GST_MSECOND)

typedef struct {
    rig *rig;
    crew_job *for_each; /* One of these two. */
    void (*for_all)(rig *r);
    atomic_int working;
    atomic_int next_waiting[SOURCE_LIVE + 1]; /* For each kind of source, the first camera not yet looked at. */
    GCancellable *gone;
} crew;

typedef struct {
    crew *crew;
    _Atomic(camera *) cam; /* NULL if it serves them all. */
    GThread *thread;
} member;

static void leave(crew *all)
{
    if (--all->working == 0)
        g_cancellable_cancel(all->gone);
}

/* The next camera that waits for one like `ended`, or NULL. */
static camera *next_waiting(crew *all, const camera *ended)
{
    const rig *r = all->rig;
    const source_kind kind = source_kind_of(ended->source);
    for (int i; !g_cancellable_is_cancelled(r->run.stop) && (i = all->next_waiting[kind]++) < r->count;)
        if (r->cameras[i].waits && source_kind_of(r->cameras[i].source) == kind)
            return &r->cameras[i];
    return NULL;
}

static gpointer work(gpointer data)
{
    member *self = data;
    crew *all = self->crew;
    if (all->for_all)
        all->for_all(all->rig);
    for (camera *cam = self->cam; cam; cam = next_waiting(all, cam)) {
        self->cam = cam;
        all->for_each(all->rig, cam);
    }
    leave(all);
    return NULL;
}

static bool abandon(const member *one)
{
    const rig *r = one->crew->rig;
    if (one->cam)
        return camera_abandon(one->cam);
    for (int i = 0; i < r->count; i++)
        if (camera_abandon(&r->cameras[i]))
            return true;
    return false;
}

static void await_members(crew *all, member *members, int count)
{
    rig *r = all->rig;
    const int gone = g_cancellable_get_fd(all->gone);
    while (await(gone, abr_now_ns() + PROGRESS_INTERVAL_NS, r->run.stop) == AWAIT_TIME) {
        for (int i = 0; i < r->count; i++)
            camera_report_stall(&r->cameras[i]);
        if (r->show_progress)
            r->show_progress(r);
    }
    for (int64_t wait_ns = GRACE_NS; await(gone, abr_now_ns() + wait_ns, NULL) == AWAIT_TIME; wait_ns = RECHECK_NS) {
        for (int i = 0; i < count; i++) {
            if (members[i].thread && abandon(&members[i])) {
                g_clear_pointer(&members[i].thread, g_thread_unref);
                r->stuck = true;
                leave(all);
            }
        }
    }
    g_cancellable_release_fd(all->gone);
}

/* `first` has the camera that each thread starts with. */
static void run(crew *all, const GPtrArray *first)
{
    const int count = (int)first->len;
    if (all->rig->stuck || !count)
        return;
    g_autoptr(GCancellable) gone = g_cancellable_new();
    all->gone = gone;
    all->working = count;
    g_autofree member *members = g_new(member, count);
    for (int i = 0; i < count; i++) {
        GError *error = NULL;
        members[i] = (member){ all, first->pdata[i], NULL };
        members[i].thread = g_thread_try_new("camera", work, &members[i], &error);
        if (error) {
            run_abort(&all->rig->run, error);
            leave(all);
        }
    }
    await_members(all, members, count);
    for (int i = 0; i < count; i++)
        g_clear_pointer(&members[i].thread, g_thread_join);
}

void crew_run_each(rig *r, crew_job *job)
{
    g_autoptr(GPtrArray) first = g_ptr_array_new();
    for (camera *cam = r->cameras; cam != r->cameras + r->count; cam++)
        if (cam->source && !cam->waits)
            g_ptr_array_add(first, cam);
    run(&(crew){ r, .for_each = job }, first);
}

void crew_run_one(rig *r, void (*job)(rig *r))
{
    g_autoptr(GPtrArray) first = g_ptr_array_new();
    g_ptr_array_add(first, NULL);
    run(&(crew){ r, .for_all = job }, first);
}
