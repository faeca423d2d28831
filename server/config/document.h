/* The inside of a model_config, for this folder only. */
#ifndef SERVER_CONFIG_DOCUMENT_H
#define SERVER_CONFIG_DOCUMENT_H

#include "server/config/config.h"

#define PLATFORM "onnxruntime_onnx"
#define BACKEND "onnxruntime"

typedef struct {
    model_config config;
    char *directory;
    json_t *json;       /* As message_to_json gives it, so every scalar and list is there. */
    GStringChunk *text; /* The strings that `config` points to. */
    GPtrArray *ignored;
    config_tensor *tensors; /* The inputs, then the outputs. */
} document;

static inline const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline int64_t integer_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* One above INT64_MAX is held as a string. */
static inline uint64_t unsigned_of(const json_t *object, const char *key)
{
    const char *text = text_of(object, key);
    return *text ? g_ascii_strtoull(text, NULL, 10) : (uint64_t)integer_of(object, key);
}

/* config.c */

/* Replaces the document's JSON with `json`, checked against the schema and with the defaults written out. */
bool document_set(document *doc, const json_t *json, GError **error);
/* The caller owns the result, which is as file_read_text() gives it. The file must be a regular one. */
char *document_read_file(const char *directory, const char *name, GError **error);

/* settings.c: all that can be judged without the model. Refuses, fills in `config`, and lists what is ignored. */
bool settings_apply(document *doc, GError **error);

#endif
