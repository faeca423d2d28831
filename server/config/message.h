/* A protobuf-c message to and from JSON, in Triton's dialect: fields keep their snake_case names, enums go by name,
 * 64-bit integers are numbers, maps are objects and bytes are base64. It has no real, zigzag or fixed-width numbers.
 * Safe from any thread. */
#ifndef SERVER_CONFIG_MESSAGE_H
#define SERVER_CONFIG_MESSAGE_H

#include <glib.h>
#include <jansson.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* The caller owns the result. It has every scalar, list and map, and only those messages and members of a oneof that
 * are set. Text that is not UTF-8 is mended. */
json_t *message_to_json(const ProtobufCMessage *message);

/* Also takes camelCase names, numbers in strings, enums by number, and null for a field that is not set. An unknown
 * field is an error, unless its message is unread. Free the result with message_free. */
void *message_from_json(const ProtobufCMessageDescriptor *type, const json_t *json, GError **error);
void message_free(void *message); /* Accepts NULL. */

/* A repeated field whose entries are a `key` and a `value`, in a message whose name ends in "Entry". */
gboolean message_field_is_map(const ProtobufCFieldDescriptor *field);

/* A message named "Unread" stands for one whose contents do not matter: they are dropped. */
gboolean message_is_unread(const ProtobufCMessageDescriptor *type);

/* The member of `field`'s oneof, other than `field`, that `json` sets under its snake_case name; NULL if none. */
const char *message_oneof_conflict(const ProtobufCMessageDescriptor *type, const ProtobufCFieldDescriptor *field,
                                   const json_t *json);

/* Whether message_from_json would take `json` as one value of `field`, which is not a message. */
gboolean message_check_scalar(const ProtobufCFieldDescriptor *field, const json_t *json, GError **error);

/* Members of what message_to_json gives. An absent one is empty, or 0. */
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

#endif
