/* Which sources a site reads: those that were added and those of --sources, less those that --shard gives to others. */
#ifndef SITE_CAMERA_LIST_H
#define SITE_CAMERA_LIST_H

#include "pipeline/options.h"

/* Sets `sources` and `camera_numbers`, and checks the options that have a value for each camera. */
bool camera_list_complete(options *opts, GError **error);

#endif
