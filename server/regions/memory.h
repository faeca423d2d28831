/* The two kinds of memory behind a region. */
#ifndef SERVER_REGIONS_MEMORY_H
#define SERVER_REGIONS_MEMORY_H

#include "server/common/status.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    /* The caller owns the result: `bytes` of what a registration's `body` names. Adds what is its own to `status`. */
    void *(*open)(const json_t *body, uint64_t bytes, json_t *status, GError **error);
    void (*close)(void *memory);
    /* Within the `bytes` that were opened. `host` is only read if `writing`. */
    bool (*copy)(void *memory, uint64_t offset, void *host, size_t bytes, bool writing, GError **error);
} memory_kind;

extern const memory_kind system_memory, cuda_memory;

/* An integer that is not negative; 0 if it is absent. */
static inline bool memory_number(const json_t *body, const char *key, uint64_t *number, GError **error)
{
    const json_t *value = json_object_get(body, key);
    *number = (uint64_t)json_integer_value(value);
    return !value || (json_is_integer(value) && json_integer_value(value) >= 0) ||
           status_fail(error, STATUS_INVALID, "'%s' must be an integer from 0 to 2^63 - 1", key);
}

#endif
