/* The model repository: which models are served. Loads and unloads run one at a time, and a model's versions are
 * replaced only once all the new ones have warmed up. The calls mean what their namesakes in service.h do. All on the
 * loop's thread. */
#ifndef SERVER_CORE_REPOSITORY_H
#define SERVER_CORE_REPOSITORY_H

#include "server/core/options.h"
#include "server/core/scheduler.h"

typedef struct repository repository;

/* Borrows `runtime` and `options`. Nothing happens until it is started. */
repository *repository_create(model_runtime *runtime, const service_options *given, GError **error);
void repository_start(repository *self, service_done_fn *started, void *context);

/* Stops polling, and fails the loads that have not begun. */
void repository_stop(repository *self);

/* Closes every scheduler. Call it after repository_stop(), once the runtime has no work. */
void repository_empty(repository *self);
void repository_free(repository *self); /* Accepts NULL. */

bool repository_ready(const repository *self);
json_t *repository_index(const repository *self, bool only_ready);

/* Borrowed until the loop turns. */
model_scheduler *repository_find(const repository *self, const char *model, const char *version, GError **error);

/* The caller owns the list of that model's schedulers, or with NULL of all, by name and rising version. */
GPtrArray *repository_schedulers(const repository *self, const char *model);

/* `config` is JSON to use in place of config.pbtxt, or NULL. */
bool repository_change(repository *self, const char *model, bool load, const char *config, service_done_fn *done,
                       void *context, GError **error);

#endif
