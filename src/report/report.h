/* One self-contained HTML page: the verdict, then whatever was added, in that order. Every text is plain, and is
 * copied and escaped here; hiding passwords is the caller's job. One thread at a time. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "chart.h"
#include "pipeline/options.h"
#include "table.h"
#include "verdict.h"

typedef struct report report;

/* The caller owns the result, which is for report_render(). */
report *report_create(const char *title);

/* With --report, sets `page`, which the caller owns, for report_write(). Writes nothing, but fails at once if the file
 * may not be written: see output.h. */
bool report_open(report **page, const options *opts, const char *command, GError **error);
void report_destroy(report *page); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(report, report_destroy)

/* A sentence to stand above the verdict. */
void report_set_lead(report *page, const char *sentence);
void report_add_section(report *page, const char *heading);
void report_add_text(report *page, const char *format, ...) G_GNUC_PRINTF(2, 3);
void report_add_list(report *page, char *const *items); /* Ends at NULL. */
void report_add_command(report *page, const char *line);
void report_add_table(report *page, const table *t);
void report_add_lines(report *page, const line_chart *chart);
void report_add_bars(report *page, const bar_chart *chart);

/* One bar of the mean times in the queue, preparation, the model and post, under those `names`. */
void report_add_stages(report *page, const char *title, const char *bar, const char *const names[4],
                       const verdict_input *e);

/* The caller owns the result. `v` is NULL if nothing ran. */
char *report_render(const report *page, const verdict *v);

/* Writes the page to the file that report_open() checked. */
bool report_write(report *page, const verdict *v, GError **error);

#endif
