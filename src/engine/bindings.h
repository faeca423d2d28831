/* A binding is a model planned for one kind of request. A model keeps those that it used last. */
#ifndef ABR_ENGINE_BINDINGS_H
#define ABR_ENGINE_BINDINGS_H

#include "backend/backend.h"
#include "engine/costs.h"

#include <pthread.h>

#define ABR_KEPT_BINDINGS 64

/* Read-only once made, but for its costs. */
typedef struct {
    atomic_size_t references;
    abr_plan_key key;
    abr_graph graph;
    abr_plan *plan;
    abr_costs costs; /* The scheduler's. */
} abr_binding;

typedef struct {
    pthread_mutex_t lock;
    pthread_mutex_t planning; /* Apart from `lock`, so that making one plan holds up no request that has its own. */
    abr_binding *recent[ABR_KEPT_BINDINGS]; /* The last used first. */
    size_t count;
} abr_bindings;

abr_plan_spec abr_model_spec(const abr_model *model, abr_plan_key key);

void abr_bindings_init(abr_bindings *bindings);
void abr_bindings_free(abr_bindings *bindings);

/* The caller owns a reference to the result. */
abr_binding *abr_model_bind(abr_model *model, const abr_plan_key *key, abr_error *err);
void abr_binding_unref(abr_binding *binding);

#endif
