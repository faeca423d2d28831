/* Makes a config from config.pbtxt, from JSON or from another. */
#include "server/config/config.h"

#include "model_config.pb-c.h"
#include "server/common/status.h"
#include "server/config/settings.h"
#include "server/config/text.h"

#include <errno.h>
#include <sys/stat.h>

#define FILE_NAME "config.pbtxt"

static model_config *create(const char *directory, const json_t *json, GError **error)
{
    model_config *config = g_new0(model_config, 1);
    config->directory = g_strdup(directory);
    config->text = g_string_chunk_new(256);
    config->ignored = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *name = g_filename_display_basename(directory);
    config->name = g_string_chunk_insert(config->text, name);
    if (!config_set_json(config, json, error) || !settings_apply(config, error)) {
        config_free(config);
        return NULL;
    }
    return config;
}

model_config *config_read(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, FILE_NAME, NULL);
    struct stat facts;
    const bool absent = lstat(path, &facts) != 0 && errno == ENOENT;
    g_autofree char *text = absent ? g_strdup("") : config_read_file(directory, FILE_NAME, error);
    if (!text)
        return NULL;
    json_auto_t *json = text_parse(&inference__model_config__descriptor, text, error);
    model_config *config = json ? create(directory, json, error) : NULL;
    if (!config)
        g_prefix_error(error, FILE_NAME ":%s", json ? " " : "");
    return config;
}

model_config *config_from_json(const char *directory, const char *text, GError **error)
{
    if (strlen(text) > TEXT_MAX_BYTES) {
        status_fail(error, STATUS_INVALID, "config is longer than %d bytes", TEXT_MAX_BYTES);
        return NULL;
    }
    json_error_t problem;
    json_auto_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    if (!json) {
        g_autofree char *reason = g_utf8_make_valid(problem.text, -1);
        status_fail(error, STATUS_INVALID, "config:%d:%d: %s", problem.line, problem.column, reason);
        return NULL;
    }
    model_config *config = create(directory, json, error);
    if (!config)
        g_prefix_error(error, "config: ");
    return config;
}

model_config *config_copy(const model_config *config)
{
    return create(config->directory, config->json, NULL);
}
