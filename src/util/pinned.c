#include "util/pinned.h"

#include <stdatomic.h>

#define DEFAULT_SHARE 4 /* The system can neither swap nor move pinned pages, so most must stay free of them. */
#define ROW_BYTES 16384 /* The rows of a lent frame of this width adjoin. */

/* A source that hangs is left behind, and may come back after the model has gone. */
static GRWLock lock;
static _Atomic(abr_model *) served;
static size_t limit_bytes;
static atomic_size_t held_bytes;

void pinning_serve(abr_model *model, int limit_mb)
{
    G_GNUC_UNUSED g_autoptr(GRWLockWriterLocker) locked = g_rw_lock_writer_locker_new(&lock);
    served = model && abr_model_describe(model)->device_name && limit_mb ? model : NULL;
    limit_bytes = limit_mb < 0 ? abr_memory_limit() / DEFAULT_SHARE : (size_t)limit_mb * 1000000;
}

void pinning_release(const abr_model *model)
{
    G_GNUC_UNUSED g_autoptr(GRWLockWriterLocker) locked = g_rw_lock_writer_locker_new(&lock);
    served = served == model ? NULL : served;
}

bool pinning_is_on(void)
{
    return served;
}

bool pinned_lend(abr_model *model, size_t bytes, abr_frame *lent)
{
    *lent = (abr_frame)ABR_INIT(abr_frame);
    lent->format = ABR_FORMAT_GRAY8;
    lent->width = ROW_BYTES;
    lent->height = (int)((bytes + ROW_BYTES - 1) / ROW_BYTES);
    return abr_model_lend_frame(model, lent, NULL);
}

static bool lend(pinned *block)
{
    if (!pinned_lend(served, block->bytes, &block->lent))
        return false;
    block->data = block->lent.planes[0];
    return true;
}

/* Allocates if `data` is NULL. */
static pinned *take(void *data, size_t bytes)
{
    G_GNUC_UNUSED g_autoptr(GRWLockReaderLocker) locked = g_rw_lock_reader_locker_new(&lock);
    if (!served)
        return NULL;
    pinned block = { .data = data, .bytes = bytes };
    if (atomic_fetch_add(&held_bytes, bytes) + bytes <= limit_bytes &&
        (data ? (block.pin = abr_model_pin(served, data, bytes, NULL)) != NULL : lend(&block)))
        return g_memdup2(&block, sizeof block);
    held_bytes -= bytes;
    return NULL;
}

pinned *pinned_allocate(size_t bytes)
{
    return take(NULL, bytes);
}

pinned *pinned_adopt(const void *data, size_t bytes)
{
    return take((void *)data, bytes);
}

void pinned_free(void *block)
{
    g_autofree pinned *held = block;
    if (!held)
        return;
    abr_pin_destroy(held->pin);
    if (held->lent.release)
        held->lent.release(held->lent.owner);
    held_bytes -= held->bytes;
}
