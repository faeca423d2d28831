/* The report on one version of a model, from the requests that it has served. Making it runs nothing. */
#ifndef SERVER_CORE_PAGE_H
#define SERVER_CORE_PAGE_H

#include "server/core/version.h"

/* The caller frees the result, a page of HTML. */
char *page_of_version(const model_version *version);

#endif
