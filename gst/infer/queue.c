#include "queue.h"

#define MOST_ITEMS 1024
#define MOST_BYTES ((size_t)256 << 20)
#define LEAST_FRAMES 2 /* However large they are. */

typedef struct {
    queue_item item;
    bool running;
    int64_t free_ns; /* Since when only the taker has held it up; 0 until then. */
} entry;

struct pad_queue {
    GMutex lock;
    GCond changed;
    GQueue entries;
    int frames, borrowed;
    size_t bytes;
    bool flushing, stopped, busy;
};

#define LOCK(b) G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&(b)->lock)

pad_queue *queue_create(void)
{
    pad_queue *b = g_new0(pad_queue, 1);
    g_mutex_init(&b->lock);
    g_cond_init(&b->changed);
    b->flushing = true;
    return b;
}

void queue_destroy(pad_queue *b)
{
    queue_clear(b, NULL);
    g_mutex_clear(&b->lock);
    g_cond_clear(&b->changed);
    g_free(b);
}

static void announce(pad_queue *b)
{
    const int64_t now_ns = abr_now_ns();
    for (GList *link = b->entries.head; link && !((entry *)link->data)->running; link = link->next) {
        entry *e = link->data;
        e->free_ns = e->free_ns ? e->free_ns : now_ns;
    }
    g_cond_broadcast(&b->changed);
}

static void count(pad_queue *b, const job *j, int change)
{
    if (!j)
        return;
    b->frames += change;
    b->borrowed += j->borrowed ? change : 0;
    b->bytes = change > 0 ? b->bytes + j->bytes : b->bytes - j->bytes;
}

static queue_item remove_link(pad_queue *b, GList *link)
{
    g_autofree entry *e = link->data;
    g_queue_delete_link(&b->entries, link);
    count(b, e->item.job, -1);
    announce(b);
    return e->item;
}

static void discard(queue_item p)
{
    g_clear_pointer(&p.job, job_destroy);
    gst_clear_event(&p.event);
}

void queue_set_flushing(pad_queue *b, bool flushing)
{
    LOCK(b);
    b->flushing = flushing;
    announce(b);
}

void queue_clear(pad_queue *b, GstPad *pad)
{
    g_mutex_lock(&b->lock);
    GQueue left = b->entries;
    g_queue_init(&b->entries);
    b->frames = b->borrowed = 0;
    b->bytes = 0;
    g_mutex_unlock(&b->lock);
    for (entry *e; (e = g_queue_pop_head(&left)); g_free(e)) {
        GstEvent *event = e->item.event;
        if (pad && event && GST_EVENT_IS_STICKY(event) && event->type != GST_EVENT_SEGMENT &&
            event->type != GST_EVENT_EOS)
            gst_pad_store_sticky_event(pad, event);
        discard(e->item);
    }
}

bool queue_await_room(pad_queue *b, int frames)
{
    LOCK(b);
    while (!b->flushing && b->frames >= frames)
        g_cond_wait(&b->changed, &b->lock);
    return !b->flushing;
}

static bool is_full(const pad_queue *b, int64_t patience_ns)
{
    const entry *oldest = b->entries.head ? b->entries.head->data : NULL;
    return b->entries.length >= MOST_ITEMS || (b->bytes >= MOST_BYTES && b->frames >= LEAST_FRAMES) ||
           (oldest && oldest->free_ns && abr_now_ns() - oldest->free_ns > patience_ns);
}

bool queue_await_capacity(pad_queue *b, int64_t patience_ns)
{
    LOCK(b);
    while (!b->flushing && is_full(b, patience_ns))
        g_cond_wait(&b->changed, &b->lock);
    return !b->flushing;
}

bool queue_await_empty(pad_queue *b)
{
    LOCK(b);
    while (!b->flushing && (b->entries.length || b->busy))
        g_cond_wait(&b->changed, &b->lock);
    return !b->flushing;
}

bool queue_add(pad_queue *b, queue_item p, bool running)
{
    g_mutex_lock(&b->lock);
    const bool added = !b->flushing;
    if (added) {
        g_queue_push_tail(&b->entries, g_memdup2(&(entry){ p, .running = running }, sizeof(entry)));
        count(b, p.job, 1);
        announce(b);
    }
    g_mutex_unlock(&b->lock);
    if (!added)
        discard(p);
    return added;
}

static GList *link_of(pad_queue *b, const job *j)
{
    GList *link = b->entries.head;
    while (((entry *)link->data)->item.job != j)
        link = link->next;
    return link;
}

void queue_ready(pad_queue *b, job *j)
{
    LOCK(b);
    ((entry *)link_of(b, j)->data)->running = false;
    announce(b);
}

void queue_withdraw(pad_queue *b, job *j)
{
    LOCK(b);
    remove_link(b, link_of(b, j));
}

int queue_count_borrowed(pad_queue *b)
{
    LOCK(b);
    return b->borrowed;
}

void queue_drop_older_crops(pad_queue *b, const char *reason)
{
    LOCK(b);
    bool newer = false;
    for (GList *link = b->entries.tail; link; link = link->prev) {
        job *j = ((entry *)link->data)->item.job;
        if (!j || !job_has_crops(j))
            continue;
        if (newer && j->live)
            j->dropped = reason;
        newer = true;
    }
}

bool queue_take(pad_queue *b, queue_item *p)
{
    LOCK(b);
    b->busy = false;
    g_cond_broadcast(&b->changed);
    while (!b->stopped && (b->flushing || !b->entries.head || ((entry *)b->entries.head->data)->running))
        g_cond_wait(&b->changed, &b->lock);
    if (b->stopped)
        return false;
    b->busy = true;
    *p = remove_link(b, b->entries.head);
    return true;
}

void queue_stop(pad_queue *b, bool stopped)
{
    LOCK(b);
    b->stopped = stopped;
    g_cond_broadcast(&b->changed);
}

bool queue_await_idle(pad_queue *b, int64_t until_us)
{
    LOCK(b);
    while (b->busy && g_cond_wait_until(&b->changed, &b->lock, until_us))
        continue;
    return !b->busy;
}
