/* Lookup tables: whatever is computed from one byte alone becomes a table of 256 entries. */
#ifndef ABR_GRAPH_LUT_H
#define ABR_GRAPH_LUT_H

#include "graph/graph.h"

/* `x` quantized by `requant`, if its elements follow from those of one uint8 tensor; or else NULL. */
abr_value *abr_build_table(abr_graph *g, abr_value *x, const abr_requantization *requant);

/* Has each table applied by the node before it, where nothing else reads that. Counts uses, before and after. */
void abr_graph_merge_tables(abr_graph *graph);

#endif
