/* Plots, as SVG to stand in a report. Every text is plain, and is escaped here. */
#ifndef REPORT_CHART_H
#define REPORT_CHART_H

#include "util/failure.h"

typedef struct {
    const char *name;
    const double *x, *y; /* A point that is not finite leaves a gap. */
    size_t count;
} chart_line;

typedef struct {
    const char *title, *x_label, *y_label; /* The labels name their units. */
    const chart_line *lines;
    size_t line_count;
    bool whole_x;           /* x counts things. */
    bool log_x, log_y;      /* An axis that is not logarithmic begins at 0. */
    const char *limit_name; /* If not NULL, a level line is drawn at y = `limit`. */
    double limit;
} line_chart;

typedef struct {
    const char *title, *unit;
    const char *const *bars; /* Their names. */
    size_t bar_count;
    const char *const *parts; /* The names of what each bar is made of. */
    size_t part_count;
    const double *values; /* [bar][part]. */
} bar_chart;

/* Each appends one <figure>. */
void chart_draw_lines(GString *html, const line_chart *chart);
void chart_draw_bars(GString *html, const bar_chart *chart);

/* Appends `text` as valid UTF-8 that is safe between tags and in a quoted attribute. */
void html_append_text(GString *html, const char *text);

#endif
