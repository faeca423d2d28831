/* A plan, for a program and for a reader. */
#ifndef CLI_EXPLAIN_CAPACITY_OUTPUT_H
#define CLI_EXPLAIN_CAPACITY_OUTPUT_H

#include "capacity.h"
#include "report/report.h"

/* The caller owns both results. */
json_t *capacity_as_json(const capacity *c);
GString *capacity_as_text(const capacity *c);

bool capacity_write_report(const capacity *c, report *page, GError **error);

#endif
