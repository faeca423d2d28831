/* Errors travel as GError, and decide the exit status. */
#ifndef UTIL_FAILURE_H
#define UTIL_FAILURE_H

#include <abreast/abreast.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(abr_result, abr_result_unref)

typedef enum { STATUS_DONE, STATUS_FAILED, STATUS_USAGE } exit_status;

/* All of these set `error` and return false. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* For a call whose arguments come from options, so that a bad argument is wrong usage. */
bool fail_library(GError **error, const abr_error *cause);
/* For a live camera that may yet come back. */
bool fail_outage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The other way, for a public function: sets `err`, which may be NULL, to the code of `error` and to `message`. */
bool fail_public(abr_error *err, const GError *error, const char *message);

bool failure_is_outage(const GError *error);
exit_status failure_status(const GError *error);

#endif
