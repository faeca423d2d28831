#include "base/recycler.h"

#include "base/numbers.h"

#include <pthread.h>
#include <stdlib.h>

/* The largest spare does not count towards the bytes, so that a request of any size can be repeated for free. */
enum { MAX_SPARES = 32, MAX_SPARE_BYTES = 128 << 20 };

typedef struct {
    _Alignas(ABR_CACHE_LINE) abr_recycler *home;
    size_t bytes;
} header;

struct abr_recycler {
    pthread_mutex_t lock;
    header *spares[MAX_SPARES]; /* Oldest first. */
    size_t spare_count, spare_bytes;
    size_t users; /* The owner, and each block that is out. */
};

abr_recycler *abr_recycler_create(abr_error *err)
{
    abr_recycler *recycler = calloc(1, sizeof *recycler);
    if (!recycler) {
        abr_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&recycler->lock, NULL);
    recycler->users = 1;
    return recycler;
}

static header *remove_spare(abr_recycler *recycler, size_t index)
{
    header *block = recycler->spares[index];
    recycler->spare_count--;
    recycler->spare_bytes -= block->bytes;
    for (; index < recycler->spare_count; index++)
        recycler->spares[index] = recycler->spares[index + 1];
    return block;
}

static bool has_room(const abr_recycler *recycler, const header *block)
{
    size_t largest = block->bytes;
    for (size_t i = 0; i < recycler->spare_count; i++)
        largest = abr_max(largest, recycler->spares[i]->bytes);
    return recycler->spare_count < MAX_SPARES && recycler->spare_bytes + block->bytes - largest <= MAX_SPARE_BYTES;
}

/* Keeps `block`, if there is one, in place of the oldest spares. */
static void leave(abr_recycler *recycler, header *block)
{
    pthread_mutex_lock(&recycler->lock);
    if (block) {
        while (!has_room(recycler, block))
            free(remove_spare(recycler, 0));
        recycler->spares[recycler->spare_count++] = block;
        recycler->spare_bytes += block->bytes;
    }
    const bool last = --recycler->users == 0;
    pthread_mutex_unlock(&recycler->lock);
    if (!last)
        return;
    for (size_t i = 0; i < recycler->spare_count; i++)
        free(recycler->spares[i]);
    pthread_mutex_destroy(&recycler->lock);
    free(recycler);
}

void abr_recycler_destroy(abr_recycler *recycler)
{
    if (recycler)
        leave(recycler, NULL);
}

void *abr_recycler_take(abr_recycler *recycler, size_t bytes, abr_error *err)
{
    bytes = abr_round_up(bytes, ABR_CACHE_LINE);
    header *block = NULL;
    pthread_mutex_lock(&recycler->lock);
    for (size_t i = recycler->spare_count; i-- && !block;)
        if (recycler->spares[i]->bytes == bytes)
            block = remove_spare(recycler, i);
    recycler->users++;
    pthread_mutex_unlock(&recycler->lock);

    if (!block && !(block = aligned_alloc(ABR_CACHE_LINE, sizeof *block + bytes))) {
        leave(recycler, NULL);
        abr_no_memory(err);
        return NULL;
    }
    *block = (header){ recycler, bytes };
    return block + 1;
}

void abr_recycler_give(void *block)
{
    header *h = (header *)block - 1;
    leave(h->home, h);
}
