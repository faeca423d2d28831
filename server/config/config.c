#include "server/config/document.h"

#include "model_config.pb-c.h"
#include "server/common/status.h"
#include "server/config/text.h"
#include "util/files.h"

#include <errno.h>
#include <sys/stat.h>

#define FILE_NAME "config.pbtxt"

bool document_set(document *doc, const json_t *json, GError **error)
{
    ProtobufCMessage *message = message_from_json(&inference__model_config__descriptor, json, error);
    if (!message)
        return false;
    json_decref(doc->json);
    doc->json = message_to_json(message);
    message_free(message);
    return true;
}

char *document_read_file(const char *directory, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autoptr(GError) cause = NULL;
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)) {
        status_fail(error, STATUS_INVALID, "%s is not a regular file", name);
        return NULL;
    }
    char *text = file_read_text(path, &cause);
    if (!text)
        status_fail(error, STATUS_INVALID, "%s: %s", name, cause->message);
    return text;
}

static model_config *create(const char *directory, const json_t *json, GError **error)
{
    document *doc = g_new0(document, 1);
    doc->directory = g_strdup(directory);
    doc->text = g_string_chunk_new(256);
    doc->ignored = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *name = g_filename_display_basename(directory);
    doc->config.name = g_string_chunk_insert(doc->text, name);
    if (!document_set(doc, json, error) || !settings_apply(doc, error)) {
        config_free(&doc->config);
        return NULL;
    }
    g_ptr_array_add(doc->ignored, NULL);
    doc->config.ignored = (const char *const *)doc->ignored->pdata;
    return &doc->config;
}

model_config *config_read(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, FILE_NAME, NULL);
    struct stat facts;
    const bool absent = lstat(path, &facts) != 0 && errno == ENOENT;
    g_autofree char *text = absent ? g_strdup("") : document_read_file(directory, FILE_NAME, error);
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
    const document *doc = (const document *)config;
    return create(doc->directory, doc->json, NULL);
}

void config_free(model_config *config)
{
    document *doc = (document *)config;
    if (!doc)
        return;
    for (size_t i = 0; i < config->input_count + config->output_count; i++)
        g_strfreev(doc->tensors[i].labels);
    g_free(doc->tensors);
    g_ptr_array_unref(doc->ignored);
    g_string_chunk_free(doc->text);
    json_decref(doc->json);
    g_free(doc->directory);
    g_free(doc);
}

static json_t *setting(const model_config *config, const char *name)
{
    return json_object_get(((const document *)config)->json, name);
}

static int rising(const void *a, const void *b)
{
    const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static bool lists(const json_t *list, int64_t number)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_integer_value(json_array_get(list, i)) == number)
            return true;
    return false;
}

void config_choose_versions(const model_config *config, GArray *versions)
{
    const json_t *policy = setting(config, "version_policy"), *latest = json_object_get(policy, "latest");
    const json_t *specific = json_object_get(json_object_get(policy, "specific"), "versions");
    g_array_sort(versions, rising);
    for (guint i = versions->len; specific && i-- > 0;)
        if (!lists(specific, g_array_index(versions, int64_t, i)))
            g_array_remove_index(versions, i);
    const int64_t count = latest ? integer_of(latest, "num_versions") : json_object_size(policy) ? versions->len : 1;
    if (versions->len > count)
        g_array_remove_range(versions, 0, versions->len - count);
}

json_t *config_to_json(const model_config *config)
{
    document copy = { 0 };
    document_set(&copy, ((const document *)config)->json, NULL);
    return copy.json;
}

const char *config_parameter(const model_config *config, const char *key)
{
    return json_string_value(json_object_get(json_object_get(setting(config, "parameters"), key), "string_value"));
}

config_queue_policy config_queue(const model_config *config, uint64_t level)
{
    const json_t *batching = setting(config, "dynamic_batching");
    char key[24];
    g_snprintf(key, sizeof key, "%" G_GUINT64_FORMAT, level ? level : config->default_priority);
    const json_t *policy = json_object_get(json_object_get(batching, "priority_queue_policy"), key);
    if (!policy)
        policy = json_object_get(batching, "default_queue_policy");
    return (config_queue_policy){
        .max_queue_size = (uint32_t)integer_of(policy, "max_queue_size"),
        .timeout_us = unsigned_of(policy, "default_timeout_microseconds"),
        .delay_on_timeout = g_str_equal(text_of(policy, "timeout_action"), "DELAY"),
        .allow_timeout_override = json_is_true(json_object_get(policy, "allow_timeout_override")),
    };
}
