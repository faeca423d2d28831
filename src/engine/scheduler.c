#include "engine/scheduler.h"

bool abr_may_start(abr_load running, abr_load limit, size_t bytes)
{
    return running.jobs == 0 || (running.jobs < limit.jobs && running.bytes + bytes <= limit.bytes);
}

void abr_scheduler_init(abr_scheduler *scheduler, abr_load limit)
{
    *scheduler = (abr_scheduler){ .limit = limit };
    pthread_mutex_init(&scheduler->lock, NULL);
}

void abr_scheduler_free(abr_scheduler *scheduler)
{
    pthread_mutex_destroy(&scheduler->lock);
}

static void unlink_entry(abr_scheduler *s, abr_entry *entry)
{
    *(entry->previous ? &entry->previous->next : &s->first) = entry->next;
    *(entry->next ? &entry->next->previous : &s->last) = entry->previous;
    entry->waiting = false;
}

static void start_what_may(abr_scheduler *s)
{
    for (abr_entry *entry; (entry = s->first) && abr_may_start(s->running, s->limit, entry->job.plan->lane_bytes);) {
        unlink_entry(s, entry);
        s->running.jobs++;
        s->running.bytes += entry->job.plan->lane_bytes;
        entry->backend->start(&entry->job);
    }
}

static void job_done(abr_job *job)
{
    abr_entry *entry = (abr_entry *)job;
    abr_scheduler *s = entry->scheduler;
    pthread_mutex_lock(&s->lock);
    s->running.jobs--;
    s->running.bytes -= job->plan->lane_bytes;
    start_what_may(s);
    pthread_mutex_unlock(&s->lock);
    entry->ended(entry);
}

void abr_scheduler_add(abr_scheduler *s, abr_entry *entry)
{
    entry->job.done = job_done;
    entry->scheduler = s;
    pthread_mutex_lock(&s->lock);
    entry->waiting = true;
    entry->previous = s->last;
    entry->next = NULL;
    *(s->last ? &s->last->next : &s->first) = entry;
    s->last = entry;
    start_what_may(s);
    pthread_mutex_unlock(&s->lock);
}

bool abr_scheduler_withdraw(abr_scheduler *s, abr_entry *entry)
{
    pthread_mutex_lock(&s->lock);
    const bool waiting = entry->waiting;
    if (waiting) {
        unlink_entry(s, entry);
        start_what_may(s);
    }
    pthread_mutex_unlock(&s->lock);
    return waiting;
}
