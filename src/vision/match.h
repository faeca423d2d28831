/* The `match` of each row of the table of heads. The first output is float32, and not empty. */
#ifndef ABR_VISION_MATCH_H
#define ABR_VISION_MATCH_H

#include "vision/head.h"

/* One output, with a box and its classes' scores for each anchor. */
bool abr_match_rows(abr_head *head, const abr_evidence *e);
bool abr_match_yolov8(abr_head *head, const abr_evidence *e);
bool abr_match_yolox(abr_head *head, const abr_evidence *e);

/* One output, whose rows have a box, a score and a class. */
bool abr_match_boxes(abr_head *head, const abr_evidence *e);

/* Boxes in one of the first two outputs, and scores in the other. */
bool abr_match_pair(abr_head *head, const abr_evidence *e);
bool abr_match_detr(abr_head *head, const abr_evidence *e);
bool abr_match_sigmoid_detr(abr_head *head, const abr_evidence *e);

/* Any of those three forms. */
bool abr_match_rtdetr(abr_head *head, const abr_evidence *e);

bool abr_match_classifier(abr_head *head, const abr_evidence *e);

/* Whether there are two outputs of one shape, as from YOLOv9's auxiliary head and its main one. */
bool abr_has_twin_outputs(const abr_evidence *e);

/* The channels of a segmenter's second output; 0 if there is no such. */
int64_t abr_prototype_count(const abr_evidence *e);

#endif
