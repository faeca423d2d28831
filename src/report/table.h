/* Rows of text under headings, for the terminal and for a report. */
#ifndef REPORT_TABLE_H
#define REPORT_TABLE_H

#include "util/failure.h"

typedef struct {
    guint columns;
    GPtrArray *cells; /* Of strings, row by row. The first row is the headings. */
} table;

/* The caller owns the result. `headings` are separated by '|'. */
table *table_create(const char *headings);
void table_destroy(table *t);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table, table_destroy)

/* Fills the next cell; a full row begins the next. */
void table_add(table *t, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether that column holds words, which stand to the left, and not only numbers. */
bool table_has_words(const table *t, guint column);

/* Appends the rows in aligned columns, each after a newline. */
void table_describe(const table *t, GString *text);

#endif
