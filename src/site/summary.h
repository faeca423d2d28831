/* A site's progress line, and the tables that end its run. */
#ifndef SITE_SUMMARY_H
#define SITE_SUMMARY_H

#include "state.h"

void summary_show_progress(const abr_site *site);

/* After the last result. Sets the site's `summary`, and completes the trace and the report. */
bool summary_write(abr_site *site, GError **error);

#endif
