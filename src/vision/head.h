/* What an image model gives: which layout its outputs have, and how candidates are drawn from them. */
#ifndef ABR_VISION_HEAD_H
#define ABR_VISION_HEAD_H

#include "graph/network.h"

#include <abreast/model.h>

typedef struct {
    abr_layout layout;
    size_t class_count;  /* 0 if the outputs do not say. */
    bool anchors_last;   /* The output is [B,columns,A]. */
    bool on_grid;        /* YOLOX's boxes are relative to their cells. */
    bool gives_logits;   /* A classifier that leaves out its softmax. */
    size_t boxes_output; /* DETR's; the other of its first two outputs has the logits. */
} abr_head;

/* A network built at one size, and what its metadata says. */
typedef struct {
    const abr_network *network;
    const abr_graph *graph;
    abr_value *const *outputs;
    int height, width;
    size_t label_count;
} abr_evidence;

/* Finds the layout if `wanted` is ABR_LAYOUT_AUTO, and checks that the outputs fit it. */
bool abr_head_recognise(abr_head *head, abr_layout wanted, const abr_evidence *evidence, abr_error *err);

/* Adds SelectCandidates for the first sample of the outputs, and returns the number of anchors. */
int64_t abr_head_build(const abr_head *head, abr_graph *graph, abr_value *const *outputs);

/* The cells of the grids whose strides go from `finest` to `coarsest` by doubling. */
int64_t abr_grid_cells(int height, int width, int finest, int coarsest);

#endif
