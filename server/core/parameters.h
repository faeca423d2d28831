/* The `parameters` of a model's config that are Abreast's own. */
#ifndef SERVER_CORE_PARAMETERS_H
#define SERVER_CORE_PARAMETERS_H

#include "server/config/config.h"

typedef struct {
    abr_layout layout;
    char *labels;           /* A file beside the config, or NULL. */
    double confidence, iou; /* Negative: the model's own. */
    bool cameras;
    double tolerance, idle_seconds;
} model_parameters;

/* Clear the parameters afterwards, even if it fails. */
bool parameters_read(const model_config *config, model_parameters *parameters, GError **error);
void parameters_clear(model_parameters *parameters);

#endif
