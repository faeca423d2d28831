/* What g_log() is told, as lines: one for each message, whatever bytes a client has put in it. Safe from any thread. */
#ifndef SERVER_COMMON_LOG_H
#define SERVER_COMMON_LOG_H

#include <glib.h>
#include <jansson.h>

/* From now on, `write` gets each line, without its end. */
void log_start(void (*write)(const char *line));

/* The settings of /v2/logging. Applies `changes`, which may be NULL, all or none. The caller owns the result. */
json_t *log_settings(const json_t *changes, GError **error);

#endif
