/* A stub graph, from which to recognise the head of a network that cannot be built. */
#ifndef ABR_VISION_STUB_GRAPH_H
#define ABR_VISION_STUB_GRAPH_H

#include "graph/network.h"

/* Adds a node of roughly the right kind for each layer, and returns the outputs, or NULL if the graph has failed. Only
 * the outputs have shapes, which are those `seen` in a run. The graph can be looked at, but not planned. */
abr_value **abr_build_stub_graph(const abr_network *network, abr_graph *graph, const abr_tensor *seen);

#endif
