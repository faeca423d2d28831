/* Decides, as a graph is lowered, which of its tensors are tracked. All of these do nothing in a dense plan. */
#ifndef ABR_BACKEND_CPU_INCREMENTAL_TRACKER_H
#define ABR_BACKEND_CPU_INCREMENTAL_TRACKER_H

#include "backend/cpu/planner.h"

void abr_tracker_start(abr_planner *p, abr_holding holding);

/* Around the steps of the current node, whose output is at `out`. The first sets the planner's `by_region`. */
void abr_track_before(abr_planner *p, abr_place out);
void abr_track_after(abr_planner *p, abr_place out);

/* After the step that copies an input of the current node, a concatenation, to `to`. */
void abr_track_copy(abr_lowering *l, size_t slot, abr_place to);

/* Before a step that reads all of a value. */
void abr_track_read(abr_lowering *l, const abr_value *value);

/* Lays out the state. NULL for a dense plan. */
const abr_tracking *abr_tracker_finish(abr_planner *p);

#endif
