#include "server/config/config.h"

#include "model_config.pb-c.h"
#include "server/common/status.h"
#include "server/config/message.h"
#include "util/files.h"

#include <sys/stat.h>

bool config_set_json(model_config *config, const json_t *json, GError **error)
{
    ProtobufCMessage *message = message_from_json(&inference__model_config__descriptor, json, error);
    if (!message)
        return false;
    json_decref(config->json);
    config->json = message_to_json(message);
    message_free(message);
    return true;
}

char *config_read_file(const char *directory, const char *name, GError **error)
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

void config_free(model_config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->input_count + config->output_count; i++)
        g_strfreev(config->inputs[i].labels);
    g_free(config->inputs);
    g_ptr_array_unref(config->ignored);
    g_string_chunk_free(config->text);
    json_decref(config->json);
    g_free(config->directory);
    g_free(config);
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
    const json_t *policy = json_object_get(config->json, "version_policy"), *latest = json_object_get(policy, "latest");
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
    return json_deep_copy(config->json);
}

const char *config_parameter(const model_config *config, const char *key)
{
    return json_string_value(
        json_object_get(json_object_get(json_object_get(config->json, "parameters"), key), "string_value"));
}

config_queue_policy config_queue(const model_config *config, uint64_t level)
{
    const json_t *batching = json_object_get(config->json, "dynamic_batching");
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
