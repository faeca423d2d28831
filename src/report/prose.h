/* Figures and sentences, as a reader wants them. */
#ifndef REPORT_PROSE_H
#define REPORT_PROSE_H

#include <glib.h>

/* Returned by value, so that several can stand among one call's arguments. */
typedef struct {
    char text[32];
} phrase;

/* In milliseconds, to about three figures, without the unit. */
phrase prose_ms(double ns);

/* Such as "1 camera" or "5 cameras". */
phrase prose_count(int count, const char *noun);

/* Appends `start`, which begins a line, and then `sentences`, in lines whose continuations have that indent. */
void prose_wrap(GString *text, const char *start, int indent, const char *sentences);

#endif
