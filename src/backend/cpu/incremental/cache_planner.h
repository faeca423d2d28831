/* Decides, as a graph is lowered, which of its tensors are cached. All of these do nothing in a dense plan. */
#ifndef ABR_BACKEND_CPU_INCREMENTAL_CACHE_PLANNER_H
#define ABR_BACKEND_CPU_INCREMENTAL_CACHE_PLANNER_H

#include "backend/cpu/planner.h"

void abr_cache_planner_start(abr_planner *p, abr_cache_mode cache_mode);

/* Around the steps of the current node, whose output is at `out`. The first sets the planner's `by_region`. */
void abr_cache_before_node(abr_planner *p, abr_place out);
void abr_cache_after_node(abr_planner *p, abr_place out);

/* After the step that copies an input of the current node, a concatenation, to `to`. */
void abr_cache_copied_input(abr_lowering *l, size_t slot, abr_place to);

/* Before a step that reads all of a value. */
void abr_cache_will_read(abr_lowering *l, const abr_value *value);

/* Lays out the state. NULL for a dense plan. */
const abr_incremental_plan *abr_cache_planner_finish(abr_planner *p);

#endif
