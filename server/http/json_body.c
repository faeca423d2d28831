#include "server/http/json_body.h"

#include "server/common/limits.h"
#include "server/common/status.h"

#define STRING_BYTES 96
#define CONTAINER_BYTES 256
#define MAX_TREE_BYTES ((size_t)512 << 20)

static bool estimate_tree(const buffer *text, size_t *tree_bytes, GError **error)
{
    *tree_bytes = 0;
    int depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < text->size; i++) {
        const char c = text->data[i];
        if (quoted) {
            quoted = c != '"';
            i += c == '\\';
            *tree_bytes += 1;
        } else if (c == '"') {
            quoted = true;
            *tree_bytes += STRING_BYTES;
        } else if (c == ',') {
            *tree_bytes += JSON_NODE_BYTES;
        } else if (c == '[' || c == '{') {
            *tree_bytes += CONTAINER_BYTES;
            if (++depth > LIMIT_JSON_DEPTH)
                return status_fail(error, STATUS_INVALID, "the JSON is nested more than %d deep", LIMIT_JSON_DEPTH);
        } else if (c == ']' || c == '}') {
            depth -= depth > 0;
        }
    }
    return *tree_bytes <= MAX_TREE_BYTES ||
           status_fail(error, STATUS_INVALID, "the JSON holds too many values: send tensors as binary data");
}

bool json_body_parse(json_body *self, const buffer *text, GError **error)
{
    size_t tree_bytes;
    if (!estimate_tree(text, &tree_bytes, error) || !budget_acquire(text->budget, tree_bytes, error))
        return false;
    json_error_t cause;
    *self = (json_body){ json_loadb(text->data ? text->data : "", text->size, JSON_REJECT_DUPLICATES, &cause),
                         text->budget, tree_bytes };
    if (self->root)
        return json_is_object(self->root) || status_fail(error, STATUS_INVALID, "the body is not a JSON object");
    return status_fail(error, STATUS_INVALID, "failed to parse the request JSON at byte %d: %s", cause.position,
                       json_error_code(&cause) == json_error_null_character ? "a string holds a NUL" : cause.text);
}

void json_body_clear(json_body *self)
{
    json_decref(self->root);
    if (self->charged)
        budget_release(self->budget, self->charged);
    *self = (json_body){ 0 };
}

bool member_of_type(const json_t *object, const char *key, json_type type, json_t **value, GError **error)
{
    static const char *const names[] = { [JSON_OBJECT] = "an object",
                                         [JSON_ARRAY] = "an array",
                                         [JSON_STRING] = "a string",
                                         [JSON_INTEGER] = "a whole number",
                                         [JSON_TRUE] = "true or false" };
    json_t *member = json_object_get(object, key);
    if (!member || json_is_null(member))
        return true;
    if ((json_is_false(member) ? JSON_TRUE : json_typeof(member)) != type)
        return status_fail(error, STATUS_INVALID, "'%s' must be %s", key, names[type]);
    *value = member;
    return true;
}

bool member_text(const json_t *object, const char *key, const char **value, GError **error)
{
    json_t *member = NULL;
    const bool valid = member_of_type(object, key, JSON_STRING, &member, error);
    if (member)
        *value = json_string_value(member);
    return valid;
}

bool member_flag(const json_t *object, const char *key, bool *value, GError **error)
{
    json_t *member = NULL;
    const bool valid = member_of_type(object, key, JSON_TRUE, &member, error);
    if (member)
        *value = json_is_true(member);
    return valid;
}

bool member_count(const json_t *object, const char *key, uint64_t *value, GError **error)
{
    json_t *member = NULL;
    const bool valid = member_of_type(object, key, JSON_INTEGER, &member, error);
    if (json_integer_value(member) < 0)
        return status_fail(error, STATUS_INVALID, "'%s' must not be negative", key);
    if (member)
        *value = (uint64_t)json_integer_value(member);
    return valid;
}
