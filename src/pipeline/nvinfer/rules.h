/* nvinfer's rules for each class. The library does what must come before NMS, and the rest follows here. */
#ifndef PIPELINE_NVINFER_RULES_H
#define PIPELINE_NVINFER_RULES_H

#include "pipeline/nvinfer/keys.h"

#define MOST_OBJECTS 100000 /* The engine's limit for a frame. */

/* Asks for every box that some rule may keep. The caller owns the result, to which the settings point. */
float *rules_request(const GArray *rules, abr_settings *settings);

/* The caller owns the result: an array of abr_object, by class and then by falling score. `parent` is the box that was
 * run, or NULL for the whole frame. */
GArray *rules_select(const GArray *rules, bool crops_to_roi, const abr_result *result, const float *parent, int width,
                     int height);

#endif
