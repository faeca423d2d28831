#include "util/failure.h"

/* GOption's own errors mean wrong usage too, so that domain stands for all of it. */
#define USAGE_ERROR G_OPTION_ERROR
#define LIBRARY_ERROR g_quark_from_static_string("abreast-library") /* Its codes are abr_code. */
#define OUTAGE_ERROR g_quark_from_static_string("abreast-outage")

G_GNUC_PRINTF(3, 0) static void set_error(GError **error, GQuark domain, const char *format, va_list args)
{
    g_propagate_error(error, g_error_new_valist(domain, G_OPTION_ERROR_FAILED, format, args));
}

bool fail(GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_error(error, g_quark_from_static_string("abreast-error"), format, args);
    va_end(args);
    return false;
}

bool fail_usage(GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_error(error, USAGE_ERROR, format, args);
    va_end(args);
    return false;
}

bool fail_library(GError **error, const abr_error *cause)
{
    g_set_error_literal(error, cause->code == ABR_BAD_ARGUMENT ? USAGE_ERROR : LIBRARY_ERROR, cause->code,
                        cause->message);
    return false;
}

bool fail_public(abr_error *err, const GError *error, const char *message)
{
    if (err) {
        err->code = error->domain == USAGE_ERROR     ? ABR_BAD_ARGUMENT
                    : error->domain == LIBRARY_ERROR ? error->code
                                                     : ABR_IO;
        g_strlcpy(err->message, message, sizeof err->message);
    }
    return false;
}

bool fail_outage(GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_error(error, OUTAGE_ERROR, format, args);
    va_end(args);
    return false;
}

bool failure_is_outage(const GError *error)
{
    return error->domain == OUTAGE_ERROR;
}

exit_status failure_status(const GError *error)
{
    return error->domain == USAGE_ERROR ? STATUS_USAGE : STATUS_FAILED;
}
