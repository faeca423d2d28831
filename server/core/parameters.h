/* The `parameters` of a model's config that are Abreast's own, as the library's options. */
#ifndef SERVER_CORE_PARAMETERS_H
#define SERVER_CORE_PARAMETERS_H

#include "pipeline/options.h"
#include "server/config/config.h"

/* The caller owns the result. Files are looked for in `directory`. */
options *parameters_read(const model_config *config, const char *directory, GError **error);

#endif
