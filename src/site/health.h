/* Whether a live camera is up, and the lines that tell its user. One thread at a time. */
#ifndef SITE_HEALTH_H
#define SITE_HEALTH_H

#include "pipeline/options.h"

typedef struct {
    bool up;
    int64_t faults;
    int64_t down_since_ns; /* The first fault since the last frame; 0 if there is none. */
    char *cause;           /* Of the latest of those. */
} health;

/* Both count it, and log it. An outage that keeps its cause is said only once. */
void health_note_outage(health *state, const options *opts, int camera, const char *name, const char *cause);
void health_note_up(health *state, const options *opts, int camera, const char *name);

void health_clear(health *state);

#endif
