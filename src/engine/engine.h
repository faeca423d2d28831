/* The inside of an engine. */
#ifndef ABR_ENGINE_ENGINE_H
#define ABR_ENGINE_ENGINE_H

#include "engine/scheduler.h"

struct abr_engine {
    abr_pool *pool;
    abr_scheduler scheduler;
    size_t memory_bytes; /* The machine's. No request may need more. */
};

#endif
