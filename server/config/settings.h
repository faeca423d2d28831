/* Checks all of a config that can be judged without its model. */
#ifndef SERVER_CONFIG_SETTINGS_H
#define SERVER_CONFIG_SETTINGS_H

#include "server/config/config.h"

/* Refuses what would change results, fills in the fields of `config` from its JSON, and lists what is ignored. */
bool settings_apply(model_config *config, GError **error);

#endif
