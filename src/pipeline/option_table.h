/* Every option of a pipeline, a site, a plan or a benchmark, declared once. The command's flags, the element's
 * properties, the server's parameters and Python's keywords are made from it. */
#ifndef PIPELINE_OPTION_TABLE_H
#define PIPELINE_OPTION_TABLE_H

#include "option_values.h"

#define FOR_CAMERAS (FOR_RUN | FOR_PLAN)

extern const option option_table[];

/* The caller owns the result. */
char *option_spell(const option *opt, abr_spelling spelling);

#endif
