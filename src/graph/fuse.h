/* The pass that folds biases, activations and residuals into the convolution or matrix product before them. */
#ifndef ABR_GRAPH_FUSE_H
#define ABR_GRAPH_FUSE_H

#include "graph/graph.h"

/* Needs the graph's outputs to be set. Leaves it pruned. */
void abr_graph_fuse(abr_graph *graph);

#endif
