/* The inside of an engine. */
#ifndef ABR_ENGINE_ENGINE_H
#define ABR_ENGINE_ENGINE_H

#include "engine/scheduler.h"

/* The worker threads that run one device's jobs, and their scheduler. */
typedef struct {
    abr_thread_pool *pool;
    abr_scheduler scheduler;
} abr_executor;

struct abr_engine {
    abr_executor cpu;
    pthread_mutex_t lock; /* For the next two. */
    abr_arrangement arrangement;
    abr_executor gpus[ABR_MAX_GPUS]; /* With no pool until a model wants it. */
    atomic_size_t state_bytes_left;  /* For incremental streams. */
    size_t memory_bytes;             /* As abr_memory_limit(). No request may need more. */
};

abr_executor *abr_engine_gpu(abr_engine *engine, int number, abr_error *err);

#endif
