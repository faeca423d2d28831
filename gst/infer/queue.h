/* One camera's frames and events, in the order that they came, until one thread takes them. Safe from any thread. */
#ifndef GST_INFER_QUEUE_H
#define GST_INFER_QUEUE_H

#include "job.h"

typedef struct pad_queue pad_queue;

/* One of the two. */
typedef struct {
    job *job;
    GstEvent *event;
} queue_item;

/* The caller owns the result, which begins flushing. */
pad_queue *queue_create(void);
void queue_destroy(pad_queue *b);

/* While it is flushing, every wait ends and returns false. */
void queue_set_flushing(pad_queue *b, bool flushing);
/* Frees what is left, none of which may be running. Sticky events that outlast a flush go to `pad`, if it is given. */
void queue_clear(pad_queue *b, GstPad *pad);

/* Waits until fewer frames than that are here. */
bool queue_await_room(pad_queue *b, int frames);
/* Waits only while it holds all that it may, or the pushing thread has kept something waiting for longer than
 * `patience_ns`. */
bool queue_await_capacity(pad_queue *b, int64_t patience_ns);
/* Waits until everything has been taken and dealt with. */
bool queue_await_empty(pad_queue *b);

/* Takes the item, even if it is flushing and so returns false. A job that is `running` holds up all that follows,
 * until it is said to be ready or is withdrawn. */
bool queue_add(pad_queue *b, queue_item p, bool running);
void queue_ready(pad_queue *b, job *j);
void queue_withdraw(pad_queue *b, job *j); /* It is the caller's again. */

/* How many of its frames are `borrowed`. */
int queue_count_borrowed(pad_queue *b);

/* Marks as dropped, for that reason, each live frame whose crops wait with a newer frame's behind them. */
void queue_drop_older_crops(pad_queue *b, const char *reason);

/* For the pushing thread, which is busy from one call to the next. Waits out a flush, and returns false once it is
 * stopped. */
bool queue_take(pad_queue *b, queue_item *p);
void queue_stop(pad_queue *b, bool stopped);
/* Waits until the pushing thread is not busy; false if it still is at that time of g_get_monotonic_time(). */
bool queue_await_idle(pad_queue *b, int64_t until_us);

#endif
