/* A plan, for a program and for a reader. */
#ifndef SITE_PLAN_OUTPUT_H
#define SITE_PLAN_OUTPUT_H

#include "capacity.h"

/* The caller owns both results. */
json_t *capacity_as_json(const capacity *c);
GString *capacity_as_text(const capacity *c);

/* Does nothing without --report. */
bool capacity_write_report(const capacity *c, GError **error);

#endif
