/* The service's options, and the callback with which its slow operations end. */
#ifndef SERVER_CORE_OPTIONS_H
#define SERVER_CORE_OPTIONS_H

#include <glib.h>
#include <stdbool.h>

typedef enum { CONTROL_NONE, CONTROL_EXPLICIT, CONTROL_POLL } control_mode;

/* Borrowed until the service is freed. */
typedef struct {
    const char *const *repositories; /* Ends with NULL. */
    control_mode control;
    const char *const *load_models; /* For CONTROL_EXPLICIT; "*" is all. Ends with NULL, or is NULL. */
    double poll_seconds;            /* 0: 15. */
    bool exit_on_error;             /* A model that fails to load at the start fails the start. */
    bool strict_readiness;          /* The server is ready only while every model that it should serve is. */
    bool allow_shared_memory;
    const char *token; /* NULL: none is asked for. */
    int threads;       /* The engine's; 0 for all cores. */
    /* As in abr_model_options, for the models whose config does not say; or NULL. */
    const char *device, *backend, *precision;
} service_options;

/* `error` is borrowed, and NULL on success. */
typedef void service_done_fn(const GError *error, void *context);

#endif
