/* --report for a run: what the page shows below its verdict. One thread at a time. */
#ifndef REPORT_MONITOR_PAGE_H
#define REPORT_MONITOR_PAGE_H

#include "report/verdict.h"
#include "tally.h"

typedef struct run_page run_page;

/* The caller owns the result. Borrows `opts`. */
run_page *run_page_create(const options *opts, GError **error);
void run_page_destroy(run_page *page); /* Accepts NULL. */

/* `at_ns` counts from the start of the run. */
void run_page_add_result(run_page *page, int camera, int64_t at_ns, int64_t latency_ns);
void run_page_add_drop(run_page *page, int camera, int64_t at_ns);
void run_page_add_tick(run_page *page, int64_t at_ns, int64_t latency_ns);

/* Once. `v` is NULL if there is no verdict. */
bool run_page_write(run_page *page, const tally *t, const verdict *v, GError **error);

#endif
