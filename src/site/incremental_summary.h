/* The summary's part on --incremental: what it saved each camera, and with --verify, at what loss. */
#ifndef SITE_INCREMENTAL_SUMMARY_H
#define SITE_INCREMENTAL_SUMMARY_H

#include "state.h"

/* Call it after rig_finish(). Starts with a blank line. */
void incremental_summary_add(GString *text, const abr_site *site);

#endif
