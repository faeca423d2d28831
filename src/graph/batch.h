/* Whether a batch can run as a loop over its samples. */
#ifndef ABR_GRAPH_BATCH_H
#define ABR_GRAPH_BATCH_H

#include "graph/graph.h"

/* True only if it is certain that `whole`, whose inputs have `samples` times the first axis of `single`'s, gives what
 * `single` gives for each sample, one after the other. Both are pruned. */
bool abr_graph_is_batch_of(abr_graph *whole, const abr_graph *single, int64_t samples);

#endif
