/* Runs preloaded frames as cameras on one trigger, a tick at a time. One thread at a time. */
#ifndef SITE_PLAN_TRIAL_H
#define SITE_PLAN_TRIAL_H

#include "pipeline/cascade.h"
#include "preload.h"

/* What all trials of one mode have in common. All of it is borrowed. */
typedef struct {
    const abr_cascade *cascade;
    const preload *preloaded;
    const abr_incremental *incremental; /* NULL for exact inference. */
} trial_setup;

typedef struct {
    abr_stream *stream;
    abr_result_info latest; /* Of its pointers, only `device` is valid. */
    abr_device_times device;
    abr_error failure; /* Its code is ABR_OK until a frame fails. */
} trial_camera;

typedef struct {
    trial_setup setup;
    abr_arrangement arrangement;
    int next_frame;
    double tick_ns; /* Of the latest tick. */
    int count;
    trial_camera cameras[];
} trial;

/* The caller owns the result. Runs the first frame, which pays for plans and memory and so says nothing of the rest. */
trial *trial_create(const trial_setup *setup, abr_arrangement arrangement, int cameras, GError **error);
void trial_destroy(trial *r); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(trial, trial_destroy)

/* Releases every camera's next frame at one instant, and waits for the results. */
bool trial_tick(trial *r, GError **error);

/* Whether some frame of the latest tick ran dense for want of room for its state. */
bool trial_was_refused(const trial *r);

#endif
