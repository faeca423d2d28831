/* The pass that moves a 1x1 convolution ahead of the upsampling in a detector's neck, where it has a quarter of the
 * pixels: conv(concat(up(a), b)) = up(conv(a)) + conv(b), each with its part of the weights. */
#ifndef ABR_GRAPH_UPSAMPLE_H
#define ABR_GRAPH_UPSAMPLE_H

#include "graph/graph.h"

/* For a graph that has not been fused. */
void abr_graph_delay_upsampling(abr_graph *graph);

#endif
