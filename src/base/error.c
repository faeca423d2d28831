#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Messages quote names from users' files, and must stay one line of plain text all the same. */
static void write_line(abr_error *err, const char *format, va_list arguments)
{
    vsnprintf(err->message, sizeof err->message, format, arguments);
    for (char *c = err->message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
}

void abr_error_set(abr_error *err, abr_code code, const char *format, ...)
{
    if (!err)
        return;
    va_list arguments;
    va_start(arguments, format);
    err->code = code;
    write_line(err, format, arguments);
    va_end(arguments);
}

void abr_error_prepend(abr_error *err, const char *format, ...)
{
    if (!err)
        return;
    const abr_error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    write_line(err, format, arguments);
    va_end(arguments);

    /* A long name must not push the cause out. */
    const size_t at = strnlen(err->message, sizeof err->message / 3);
    snprintf(err->message + at, sizeof err->message - at, ": %.*s", (int)(sizeof err->message - at - 3), cause.message);
}
