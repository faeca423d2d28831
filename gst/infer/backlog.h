/* One camera's frames and events, in the order that they came, until one thread takes them. Safe from any thread. */
#ifndef GST_INFER_BACKLOG_H
#define GST_INFER_BACKLOG_H

#include "job.h"

typedef struct backlog backlog;

/* One of the two. */
typedef struct {
    job *job;
    GstEvent *event;
} parcel;

/* The caller owns the result, which begins flushing. */
backlog *backlog_create(void);
void backlog_destroy(backlog *b);

/* While it is flushing, every wait ends and returns false. */
void backlog_set_flushing(backlog *b, bool flushing);
/* Frees what is left, none of which may be running. Sticky events that outlast a flush go to `pad`, if it is given. */
void backlog_clear(backlog *b, GstPad *pad);

/* Waits until fewer frames than that are here. */
bool backlog_await_room(backlog *b, int frames);
/* Waits only while it holds all that it may, or the taker has kept something waiting for longer than `patience_ns`. */
bool backlog_await_capacity(backlog *b, int64_t patience_ns);
/* Waits until everything has been taken and dealt with. */
bool backlog_await_empty(backlog *b);

/* Takes the parcel, even if it is flushing and so returns false. A job that is `running` holds up all that follows,
 * until it is said to be ready or is withdrawn. */
bool backlog_add(backlog *b, parcel p, bool running);
void backlog_ready(backlog *b, job *j);
void backlog_withdraw(backlog *b, job *j); /* It is the caller's again. */

/* How many of its frames are `borrowed`. */
int backlog_count_borrowed(backlog *b);

/* Marks as dropped, for that reason, each live frame whose crops wait with a newer frame's behind them. */
void backlog_drop_older_crops(backlog *b, const char *reason);

/* For the taker, who is busy from one call to the next. Waits out a flush, and returns false once it is dismissed. */
bool backlog_take(backlog *b, parcel *p);
void backlog_dismiss(backlog *b, bool dismissed);
/* Waits until the taker is not busy; false if it still is at that time of g_get_monotonic_time(). */
bool backlog_await_taker(backlog *b, int64_t until_us);

#endif
