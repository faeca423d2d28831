/* From a run's tally to its verdict. */
#ifndef REPORT_MONITOR_DIAGNOSIS_H
#define REPORT_MONITOR_DIAGNOSIS_H

#include "cpu_use.h"
#include "report/verdict.h"
#include "tally.h"

/* Fills `v`, which the caller clears. False if there is nothing to judge: no frame ran, and no deadline is the cause.
 * `cpu` leaves out what was spent beside the workers before the first result. */
bool diagnose(const tally *t, cpu_use cpu, verifying_cost verifying, const options *opts, verdict *v);

#endif
