/* Which waiting job starts next. Jobs start in the order that they came, one for each worker, so that several cameras
 * take a core each; a worker with no job helps with those that run, so that one camera takes them all. */
#ifndef ABR_ENGINE_SCHEDULER_H
#define ABR_ENGINE_SCHEDULER_H

#include "backend/backend.h"

#include <pthread.h>

typedef struct abr_scheduler abr_scheduler;

typedef struct abr_entry {
    abr_job job; /* Its `done` is the scheduler's. */
    const abr_backend *backend;
    /* Called once, with no lock held, when the job has run or has been withdrawn. */
    void (*ended)(struct abr_entry *entry);
    abr_scheduler *scheduler;
    struct abr_entry *previous, *next;
    bool waiting;
} abr_entry;

typedef struct {
    size_t jobs, bytes;
} abr_load;

struct abr_scheduler {
    pthread_mutex_t lock;
    abr_entry *first, *last;
    abr_load running, limit;
};

/* The policy: whether a job that needs `bytes` of working memory may start. One job always may. */
bool abr_may_start(abr_load running, abr_load limit, size_t bytes);

void abr_scheduler_init(abr_scheduler *scheduler, abr_load limit);
void abr_scheduler_free(abr_scheduler *scheduler);

/* Borrows `entry` until its `ended` is called, which is never from within this call. */
void abr_scheduler_add(abr_scheduler *scheduler, abr_entry *entry);

/* Takes an entry back if it is still waiting. Its `ended` is then the caller's to call. */
bool abr_scheduler_withdraw(abr_scheduler *scheduler, abr_entry *entry);

#endif
