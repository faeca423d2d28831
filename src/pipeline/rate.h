/* Picks at most so many frames a second, by their own times. Set `period_ns`, and start the rest from zeroed memory. */
#ifndef PIPELINE_RATE_H
#define PIPELINE_RATE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t period_ns; /* 0 picks them all. */
    bool begun;
    int64_t last_ns, due_ns;
} rate_limiter;

/* A frame whose time does not advance is always picked: it has none, or follows a jump back. */
bool rate_admits(rate_limiter *rate, int64_t pts_ns);

#endif
