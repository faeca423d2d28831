/* Greedy NMS that looks only at the kept boxes which are near a new one in place and size, so that a threshold of 0
 * does not cost the square of the anchors. */
#ifndef ABR_VISION_NMS_H
#define ABR_VISION_NMS_H

#include <abreast/result.h>

#define ABR_NMS_TREES 128

/* One for each kept box, with the bounds of all at it and under it. A link is an index plus one, or 0. */
typedef struct {
    uint32_t children[2];
    float bounds[4], least_area, most_area;
} abr_nms_node;

/* Starts with no roots. Borrows both arrays, which share their indices. */
typedef struct {
    const abr_object *objects;
    abr_nms_node *nodes;
    float width, height; /* Where most boxes lie. Those outside are only slower. */
    bool across_classes;
    uint32_t roots[ABR_NMS_TREES];
} abr_nms;

/* Keeps objects[index], unless its IoU with a kept box of its class is above `iou`. */
bool abr_nms_keep(abr_nms *nms, size_t index, float iou);

#endif
