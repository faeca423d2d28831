#include "server/common/log.h"

#include "server/common/status.h"
#include "util/secrets.h"

#include <stdatomic.h>
#include <stdbool.h>

#define MAX_MESSAGE_BYTES 2000

static void (*write_line)(const char *line);
static atomic_int muted = G_LOG_LEVEL_DEBUG;
static atomic_bool iso_time;
static atomic_int verbosity;

static void append_escaped(GString *line, const char *message)
{
    const char *c = message;
    while (*c && c - message < MAX_MESSAGE_BYTES) {
        const gunichar letter = g_utf8_get_char_validated(c, -1);
        const bool plain =
            letter == ' ' || (g_unichar_validate(letter) && g_unichar_isgraph(letter) && !g_unichar_isspace(letter));
        const char *next = plain ? g_utf8_next_char(c) : c + 1;
        if (plain)
            g_string_append_len(line, c, next - c);
        else
            g_string_append_printf(line, "\\x%02x", (guchar)*c);
        c = next;
    }
    if (*c)
        g_string_append(line, "...");
}

static void on_message(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *message,
                       G_GNUC_UNUSED gpointer data)
{
    if ((int)level & muted)
        return;
    const int letter = level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL) ? 'E'
                       : level & G_LOG_LEVEL_WARNING                      ? 'W'
                                                                          : 'I';
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    const bool iso = iso_time;
    g_autofree char *time = g_date_time_format(now, iso ? "%FT%TZ" : "%m%d %T.%f");
    g_autoptr(GString) line = g_string_new(NULL);
    if (iso)
        g_string_printf(line, "%s %c ", time, letter);
    else
        g_string_printf(line, "%c%s ", letter, time);
    /* With room for the @ that marks a password which the line's end would cut. */
    g_autofree char *start = g_strndup(message ? message : "", 2 * (size_t)MAX_MESSAGE_BYTES);
    g_autofree char *masked = secrets_mask(start);
    append_escaped(line, masked);
    write_line(line->str);
}

void log_start(void (*write)(const char *line))
{
    write_line = write;
    g_log_set_default_handler(on_message, NULL);
}

static bool check_change(const char *key, const json_t *value, const json_t *current, GError **error)
{
    if (!current)
        return status_fail(error, STATUS_INVALID, "there is no log setting '%s'", key);
    if (json_equal(value, current))
        return true;
    if (g_str_equal(key, "log_file"))
        return status_fail(error, STATUS_UNSUPPORTED, "log_file cannot be changed");
    const char *text = json_string_value(value);
    const json_int_t level = json_is_integer(value) ? json_integer_value(value) : -1;
    if (json_is_boolean(current))
        return json_is_boolean(value) || status_fail(error, STATUS_INVALID, "%s must be true or false", key);
    if (json_is_integer(current))
        return (level >= 0 && level <= G_MAXINT) || status_fail(error, STATUS_INVALID, "%s must be 0 or more", key);
    return !g_strcmp0(text, "default") || !g_strcmp0(text, "ISO8601") ||
           status_fail(error, STATUS_INVALID, "%s must be default or ISO8601", key);
}

json_t *log_settings(const json_t *changes, GError **error)
{
    json_t *settings =
        json_pack("{ss sb sb sb si ss}", "log_file", "", "log_info", !(muted & G_LOG_LEVEL_MESSAGE), "log_warning",
                  !(muted & G_LOG_LEVEL_WARNING), "log_error", !(muted & G_LOG_LEVEL_CRITICAL), "log_verbose_level",
                  (int)verbosity, "log_format", iso_time ? "ISO8601" : "default");
    json_t *given = (json_t *)changes;
    for (void *item = json_object_iter(given); item; item = json_object_iter_next(given, item)) {
        const char *key = json_object_iter_key(item);
        json_t *value = json_object_iter_value(item);
        if (json_is_null(value))
            continue;
        if (!check_change(key, value, json_object_get(settings, key), error)) {
            json_decref(settings);
            return NULL;
        }
        json_object_set(settings, key, value);
    }
    verbosity = (int)json_integer_value(json_object_get(settings, "log_verbose_level"));
    muted = (json_is_false(json_object_get(settings, "log_error")) ? G_LOG_LEVEL_CRITICAL : 0) |
            (json_is_false(json_object_get(settings, "log_warning")) ? G_LOG_LEVEL_WARNING : 0) |
            (json_is_false(json_object_get(settings, "log_info")) ? G_LOG_LEVEL_MESSAGE | G_LOG_LEVEL_INFO : 0) |
            (verbosity ? 0 : G_LOG_LEVEL_DEBUG);
    iso_time = !g_strcmp0(json_string_value(json_object_get(settings, "log_format")), "ISO8601");
    return settings;
}
