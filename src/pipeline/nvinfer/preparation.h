/* What a config file asks of the library for each picture. */
#ifndef PIPELINE_NVINFER_PREPARATION_H
#define PIPELINE_NVINFER_PREPARATION_H

#include "pipeline/nvinfer/keys.h"

/* Changes the model's own settings, but for those of boxes. Fails if the model does not fit the keys. */
bool preparation_apply(const properties *keys, const abr_model *model, abr_settings *settings, GError **error);

/* The part of a frame that is run for that box, or for the whole of it if that is NULL. It may be empty. */
abr_rect preparation_crop(const float *box, int width, int height);

#endif
