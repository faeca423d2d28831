/* Cameras on one trigger that show held footage, a tick at a time. One thread at a time. */
#ifndef CLI_EXPLAIN_REHEARSAL_H
#define CLI_EXPLAIN_REHEARSAL_H

#include "footage.h"
#include "pipeline/cascade.h"

/* What all rehearsals of one mode have in common. All of it is borrowed. */
typedef struct {
    const abr_cascade *cascade;
    const footage *footage;
    const abr_incremental *incremental; /* NULL for exact inference. */
} rehearsal_setup;

typedef struct {
    abr_stream *stream;
    abr_result_info latest; /* Of its pointers, only `device` holds. */
    abr_device_times device;
    abr_error failure; /* Its code is ABR_OK until a frame fails. */
} stand_in;

typedef struct {
    rehearsal_setup setup;
    abr_arrangement arrangement;
    int next_frame;
    double tick_ns; /* Of the latest tick. */
    int count;
    stand_in cameras[];
} rehearsal;

/* The caller owns the result. Runs the first frame, which pays for plans and memory and so says nothing of the rest. */
rehearsal *rehearsal_create(const rehearsal_setup *setup, abr_arrangement arrangement, int cameras, GError **error);
void rehearsal_destroy(rehearsal *r); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rehearsal, rehearsal_destroy)

/* Releases every camera's next frame at one instant, and waits for the results. */
bool rehearsal_tick(rehearsal *r, GError **error);

/* Whether some frame of the latest tick ran dense for want of room for its state. */
bool rehearsal_was_refused(const rehearsal *r);

#endif
