#include "server/http/buffer.h"

#include "server/common/status.h"

#include <string.h>

#define MIN_KEPT_BYTES ((size_t)64 << 10)
#define KEPT_SHARE 4 /* Of the budget, as its divisor. */
#define MAX_KEPT 64
#define KEPT_TRIMS 5

struct budget {
    GMutex lock;
    size_t limit, used, kept_bytes; /* Kept blocks do not count as used. */
    buffer kept[MAX_KEPT];
    int kept_count, trims;
};

budget *budget_new(size_t bytes)
{
    budget *self = g_new0(budget, 1);
    g_mutex_init(&self->lock);
    self->limit = bytes;
    return self;
}

static void free_kept(budget *self)
{
    while (self->kept_count > 0)
        g_free(self->kept[--self->kept_count].data);
    self->kept_bytes = 0;
}

void budget_free(budget *self)
{
    g_warn_if_fail(self->used == 0);
    free_kept(self);
    g_mutex_clear(&self->lock);
    g_free(self);
}

static bool has_room(const budget *self, size_t bytes, GError **error)
{
    return bytes <= self->limit - MIN(self->used, self->limit) ||
           status_fail(error, STATUS_OVERLOADED, "no room for %zu more bytes: requests in transit hold %zu of %zu",
                       bytes, self->used, self->limit);
}

bool budget_has_room(budget *self, size_t bytes, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    return !bytes || has_room(self, bytes, error);
}

bool budget_acquire(budget *self, size_t bytes, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    if (!has_room(self, bytes, error))
        return false;
    self->used += bytes;
    return true;
}

void budget_force_acquire(budget *self, size_t bytes)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    self->used += bytes;
}

void budget_release(budget *self, size_t bytes)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    self->used -= bytes;
}

void budget_trim(budget *self)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    if (self->kept_count > 0 && ++self->trims > KEPT_TRIMS)
        free_kept(self);
}

/* The latest block that fits is the likeliest to be in the cache. */
static bool reuse(buffer *self, size_t capacity)
{
    budget *pool = self->budget;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    for (int i = pool->kept_count - 1; i >= 0; i--) {
        const buffer *block = &pool->kept[i];
        if (block->capacity < capacity || block->capacity / 2 > capacity || !has_room(pool, block->charged, NULL))
            continue;
        *self = *block;
        pool->kept[i] = pool->kept[--pool->kept_count];
        pool->kept_bytes -= self->capacity;
        pool->used += self->charged;
        return true;
    }
    return false;
}

bool buffer_reserve(buffer *self, size_t capacity, GError **error)
{
    if (self->data ? capacity <= self->capacity : capacity >= MIN_KEPT_BYTES && reuse(self, capacity))
        return true;
    char *data = g_try_realloc(self->data, MAX(capacity, 1));
    if (!data)
        return status_fail(error, STATUS_OVERLOADED, "out of memory for %zu bytes", capacity);
    self->data = data;
    self->capacity = capacity;
    return true;
}

char *buffer_extend(buffer *self, size_t bytes, GError **error)
{
    const size_t size = self->size + bytes;
    if ((!self->data || size > self->capacity) && !buffer_reserve(self, MAX(size, 2 * self->capacity), error))
        return NULL;
    if (size > self->charged && !budget_acquire(self->budget, size - self->charged, error))
        return NULL;
    self->charged = MAX(self->charged, size);
    self->size = size;
    return self->data + size - bytes;
}

bool buffer_append(buffer *self, const void *data, size_t bytes, GError **error)
{
    char *end = buffer_extend(self, bytes, error);
    if (end && bytes)
        memcpy(end, data, bytes);
    return end;
}

void buffer_clear(buffer *self)
{
    budget *pool = self->budget;
    if (!self->data)
        return;
    self->size = 0;
    g_mutex_lock(&pool->lock);
    pool->used -= self->charged;
    if (self->charged >= MIN_KEPT_BYTES && pool->kept_count < MAX_KEPT &&
        pool->kept_bytes + self->capacity <= pool->limit / KEPT_SHARE) {
        pool->kept[pool->kept_count++] = *self;
        pool->kept_bytes += self->capacity;
        pool->trims = 0;
        self->data = NULL;
    }
    g_mutex_unlock(&pool->lock);
    g_free(self->data);
    *self = (buffer){ .budget = pool };
}
