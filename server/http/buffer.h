/* Memory for bodies, under one bound for all of them. A budget is safe from any thread. */
#ifndef SERVER_HTTP_BUFFER_H
#define SERVER_HTTP_BUFFER_H

#include <glib.h>
#include <stdbool.h>

typedef struct budget budget;

budget *budget_new(size_t bytes);
void budget_free(budget *self);

/* Both fail with STATUS_OVERLOADED. Only budget_acquire() charges the bytes. */
bool budget_has_room(budget *self, size_t bytes, GError **error);
bool budget_acquire(budget *self, size_t bytes, GError **error);
/* Charges memory that is already in use, even past the limit. */
void budget_force_acquire(budget *self, size_t bytes);
void budget_release(budget *self, size_t bytes);

/* Frees the blocks that are kept for reuse, if none has come back in the last few calls. */
void budget_trim(budget *self);

/* Start from { budget }. Bytes are charged as they are written, so a length that is only claimed costs nothing. */
typedef struct {
    budget *budget;
    char *data; /* Aligned for any type. */
    size_t size, capacity, charged;
} buffer;

/* So that the data does not move until it has that size. */
bool buffer_reserve(buffer *self, size_t capacity, GError **error);
/* Returns where the new bytes go, or NULL. */
char *buffer_extend(buffer *self, size_t bytes, GError **error);
bool buffer_append(buffer *self, const void *data, size_t bytes, GError **error);
/* Empties it. A large block is kept for the next buffer, since fresh pages cost more than filling them. */
void buffer_clear(buffer *self);

#endif
