/* An nvinfer config: the keys of a file, and those set over them. Not for two threads at once, unless both only read.
 */
#ifndef PIPELINE_NVINFER_CONFIG_H
#define PIPELINE_NVINFER_CONFIG_H

#include <abreast/abreast.h>
#include <glib.h>

typedef struct nvinfer_config nvinfer_config;

/* The caller owns each result. A config that is not from a file leaves preparation and decoding to Abreast. */
nvinfer_config *nvinfer_config_create(void);
/* YAML if the name ends in .yml or .yaml, otherwise INI. Fails, naming the key, on what Abreast cannot honour. */
nvinfer_config *nvinfer_config_read(const char *path, GError **error);
void nvinfer_config_destroy(nvinfer_config *config); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(nvinfer_config, nvinfer_config_destroy)

/* Sets a key of [property], written as in a file, such as "gie-unique-id", "interval", "process-mode",
 * "operate-on-gie-id", "operate-on-class-ids", "filter-out-class-ids", "output-tensor-meta", "onnx-file" or
 * "labelfile-path". Lists of classes may be joined by ':' too. A relative path starts at the working directory.
 * A key of [class-attrs-all] is set for every class of a file's detector. */
bool nvinfer_config_set(nvinfer_config *config, const char *key, const char *value, GError **error);

/* The user's own confidence and IoU, over the file's for every class. A negative one changes nothing. */
bool nvinfer_config_set_thresholds(nvinfer_config *config, double confidence, double iou, GError **error);

/* Borrowed until the config changes; NULL if it names none. */
const char *nvinfer_config_model_path(const nvinfer_config *config);

bool nvinfer_config_is_from_file(const nvinfer_config *config);
bool nvinfer_config_is_secondary(const nvinfer_config *config);

/* Fills in what the config decides and `options` leaves open, so set the device and the back end first. It adds only
 * static strings. Labels are not among them: they belong to the bound config, so that configs can share a model. */
void nvinfer_config_model_options(const nvinfer_config *config, abr_model_options *options);

/* A line for the user, such as the one on keys that only TensorRT needs. Borrowed; NULL past the last. */
const char *nvinfer_config_warning(const nvinfer_config *config, size_t index);

#endif
