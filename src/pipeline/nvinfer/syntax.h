/* The two forms of a config file, as groups of keys whose values are still text. */
#ifndef PIPELINE_NVINFER_SYNTAX_H
#define PIPELINE_NVINFER_SYNTAX_H

#include <glib.h>

/* The caller owns the result. */
GKeyFile *nvinfer_read_groups(const char *path, GError **error);

#endif
