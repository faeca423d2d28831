/* A buffer pool keeps released blocks for the next request, since fresh pages cost a fault each. Safe from any
 * thread. */
#ifndef ABR_BASE_BUFFER_POOL_H
#define ABR_BASE_BUFFER_POOL_H

#include "base/allocator.h"

typedef struct abr_buffer_pool abr_buffer_pool;

/* `source` is copied, and gives blocks on a cache line. NULL is the C library. */
abr_buffer_pool *abr_buffer_pool_create(const abr_allocator *source, abr_error *err);

/* Accepts NULL. Blocks that are still out stay valid, and the last one to come back frees the buffer pool. */
void abr_buffer_pool_destroy(abr_buffer_pool *buffer_pool);

/* On a cache line, and not zeroed. */
void *abr_buffer_pool_acquire(abr_buffer_pool *buffer_pool, size_t bytes, abr_error *err);
void abr_buffer_pool_release(void *block);

#endif
