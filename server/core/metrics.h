/* Statistics as Prometheus text, under Triton's names. */
#ifndef SERVER_CORE_METRICS_H
#define SERVER_CORE_METRICS_H

#include "server/core/scheduler.h"

/* The caller frees the result. */
char *metrics_to_text(const GPtrArray *schedulers);

#endif
