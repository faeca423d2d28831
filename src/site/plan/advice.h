/* What a plan comes to, in sentences and as a command line. The caller owns every result. */
#ifndef SITE_PLAN_ADVICE_H
#define SITE_PLAN_ADVICE_H

#include "capacity.h"

/* Paragraphs. The first says how many cameras fit. */
GStrv advice_paragraphs(const capacity *c);

/* For a POSIX shell, without passwords. Sets `altered` if it therefore differs from what was given. */
char *advice_command(const capacity *c, bool *altered);

#endif
