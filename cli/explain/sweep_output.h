/* A sweep, for a program and for a reader. It has at least one series. */
#ifndef CLI_EXPLAIN_SWEEP_OUTPUT_H
#define CLI_EXPLAIN_SWEEP_OUTPUT_H

#include "report/report.h"
#include "sweep.h"

/* The caller owns both results. */
json_t *sweep_as_json(const sweep *all, const options *opts);
GString *sweep_as_text(const sweep *all, const options *opts);

bool sweep_write_report(const sweep *all, const options *opts, report *page, GError **error);

#endif
