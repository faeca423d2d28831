/* The models of a cascade, each as an nvinfer config. One that no file describes has an empty one. */
#ifndef PIPELINE_CONFIGS_H
#define PIPELINE_CONFIGS_H

#include "options.h"

/* Reads the files of --config, and sets `primary` unless a front has, `secondaries`, and `model` if it is NULL and the
 * primary names one. It does nothing the second time. */
bool configs_read(options *opts, GError **error);

#endif
