/* Each layout as SelectCandidates' inputs.  */
#include "vision/head.h"

#include "graph/build.h"

/* The first sample of an output, as a matrix. */
static abr_value *first_sample(abr_graph *g, abr_value *output, int axis, int64_t start, int64_t count)
{
    abr_value *part = abr_build_slice(g, abr_build_slice(g, output, axis, start, count), 0, 0, 1);
    part = axis == 1 && part->shape.rank == 3 ? abr_build_swap(g, part, 1, 2) : part;
    return abr_build_reshape(g, part,
                             ABR_SHAPE(part->shape.dims[1], abr_shape_product(&part->shape, 2, part->shape.rank)));
}

int64_t abr_head_build(const abr_head *head, abr_graph *g, abr_value *const *outputs)
{
    g->scope = "candidates";
    abr_value *in[ABR_SELECT_INPUTS] = { 0 }, *x = outputs[0];
    const int64_t classes = (int64_t)head->class_count;
    const int axis = head->anchors_last ? 1 : 2;
    switch (head->layout) {
    case ABR_LAYOUT_CLASSIFIER: /* Each class is an anchor. */
        x = abr_build_reshape(g, x, ABR_SHAPE(x->shape.dims[0], classes));
        in[ABR_IN_SCORES] = first_sample(g, head->gives_logits ? abr_build_softmax(g, x, 1) : x, 1, 0, classes);
        break;
    case ABR_LAYOUT_DETR: /* The last class means none. */
        in[ABR_IN_SCORES] = first_sample(g, abr_build_softmax(g, outputs[!head->boxes_output], 2), 2, 0, classes);
        x = outputs[head->boxes_output];
        break;
    case ABR_LAYOUT_BOXES:
    case ABR_LAYOUT_BOXES_NMS:
        in[ABR_IN_SCORES] = first_sample(g, x, axis, 4, 1);
        in[ABR_IN_CLASSES] = first_sample(g, x, axis, 5, 1);
        break;
    case ABR_LAYOUT_YOLOV5:
    case ABR_LAYOUT_YOLOX:
        in[ABR_IN_OBJECTNESS] = first_sample(g, abr_build_column(g, x, axis, 4), axis, 0, 1);
        in[ABR_IN_SCORES] = first_sample(g, x, axis, 5, classes);
        break;
    default:
        in[ABR_IN_SCORES] = first_sample(g, x, axis, 4, classes);
    }
    if (head->layout != ABR_LAYOUT_CLASSIFIER)
        in[ABR_IN_BOXES] = first_sample(g, x, axis, 0, 4);

    const int64_t anchors = in[ABR_IN_SCORES]->shape.dims[0];
    if (in[ABR_IN_BOXES] && in[ABR_IN_BOXES]->shape.dims[0] != anchors)
        abr_graph_fail(g, ABR_BAD_MODEL, "the outputs have different numbers of scores and boxes");
    /* No score is above 1, so an anchor whose objectness fails is out whatever its classes score. */
    abr_value *gated = in[ABR_IN_OBJECTNESS] ? in[ABR_IN_OBJECTNESS] : in[ABR_IN_SCORES];
    in[ABR_IN_PASSED] = abr_graph_add(g, (abr_node){ ABR_GATE, ABR_INPUTS(gated) }, ABR_BOOL, ABR_SHAPE(anchors));
    abr_graph_add(g, (abr_node){ ABR_SELECT_CANDIDATES, .inputs = in, .input_count = ABR_SELECT_INPUTS }, ABR_FLOAT32,
                  (abr_shape){ 0 });
    return anchors;
}
