#include "server/config/message.h"

#include "server/common/status.h"

#include <stdbool.h>

#define AT(message, offset) ((void *)((char *)(message) + (offset)))

typedef const ProtobufCFieldDescriptor field_type;

gboolean message_field_is_map(field_type *field)
{
    const ProtobufCMessageDescriptor *entry = field->descriptor;
    return field->label == PROTOBUF_C_LABEL_REPEATED && field->type == PROTOBUF_C_TYPE_MESSAGE &&
           g_str_has_suffix(entry->name, "Entry") && entry->n_fields == 2 &&
           g_str_equal(entry->fields[0].name, "key") && g_str_equal(entry->fields[1].name, "value");
}

gboolean message_is_unread(const ProtobufCMessageDescriptor *type)
{
    return g_str_equal(type->short_name, "Unread");
}

static bool in_oneof(field_type *field)
{
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

const char *message_oneof_conflict(const ProtobufCMessageDescriptor *type, field_type *field, const json_t *json)
{
    for (field_type *other = type->fields; in_oneof(field) && other < type->fields + type->n_fields; other++) {
        const json_t *value = json_object_get(json, other->name);
        if (other != field && other->quantifier_offset == field->quantifier_offset && value && !json_is_null(value))
            return other->name;
    }
    return NULL;
}

static size_t value_bytes(field_type *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return 8;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return 4;
    }
}

static json_t *string_taking(char *text)
{
    json_t *json = json_string(text);
    g_free(text);
    return json;
}

static json_t *value_to_json(field_type *field, const void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
        return json_integer(*(const int32_t *)value);
    case PROTOBUF_C_TYPE_UINT32:
        return json_integer(*(const uint32_t *)value);
    case PROTOBUF_C_TYPE_INT64:
        return json_integer(*(const int64_t *)value);
    case PROTOBUF_C_TYPE_UINT64: {
        const guint64 number = *(const uint64_t *)value; /* jansson's integers are signed. */
        return number <= INT64_MAX ? json_integer((json_int_t)number)
                                   : string_taking(g_strdup_printf("%" G_GUINT64_FORMAT, number));
    }
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(*(const protobuf_c_boolean *)value);
    case PROTOBUF_C_TYPE_ENUM: {
        const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(field->descriptor, *(const int *)value);
        return known ? json_string(known->name) : json_integer(*(const int *)value);
    }
    case PROTOBUF_C_TYPE_STRING: {
        const char *text = *(char *const *)value;
        return string_taking(g_utf8_make_valid(text ? text : "", -1));
    }
    case PROTOBUF_C_TYPE_BYTES: {
        const ProtobufCBinaryData *bytes = value;
        return string_taking(g_base64_encode(bytes->data, bytes->len));
    }
    default: {
        g_assert(field->type == PROTOBUF_C_TYPE_MESSAGE);
        const ProtobufCMessage *inner = *(ProtobufCMessage *const *)value;
        return inner ? message_to_json(inner) : json_object();
    }
    }
}

static json_t *map_to_json(ProtobufCMessage *const *entries, size_t count)
{
    json_t *map = json_object();
    for (size_t i = 0; i < count; i++) {
        field_type *fields = entries[i]->descriptor->fields;
        json_auto_t *key = value_to_json(&fields[0], AT(entries[i], fields[0].offset));
        char digits[24] = "";
        json_dumpb(key, digits, json_is_string(key) ? 0 : sizeof digits - 1, JSON_ENCODE_ANY);
        json_object_set_new(map, json_is_string(key) ? json_string_value(key) : digits,
                            value_to_json(&fields[1], AT(entries[i], fields[1].offset)));
    }
    return map;
}

static json_t *repeated_to_json(const ProtobufCMessage *message, field_type *field)
{
    const size_t count = *(size_t *)AT(message, field->quantifier_offset);
    const void *values = *(void **)AT(message, field->offset);
    if (message_field_is_map(field))
        return map_to_json(values, count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, value_to_json(field, AT(values, i * value_bytes(field))));
    return list;
}

json_t *message_to_json(const ProtobufCMessage *message)
{
    json_t *json = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        field_type *field = &message->descriptor->fields[i];
        const void *value = AT(message, field->offset);
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            json_object_set_new(json, field->name, repeated_to_json(message, field));
        else if (in_oneof(field) ? *(uint32_t *)AT(message, field->quantifier_offset) == field->id
                                 : field->type != PROTOBUF_C_TYPE_MESSAGE || *(void *const *)value)
            json_object_set_new(json, field->name, value_to_json(field, value));
    }
    return json;
}

static bool integer_from_json(const json_t *json, gint64 least, guint64 most, guint64 *bits, GError **error)
{
    const char *text = json_string_value(json);
    gint64 number = json_integer_value(json);
    if (text && g_ascii_string_to_unsigned(text, 10, 0, most, bits, NULL))
        return true;
    if ((json_is_integer(json) || (text && g_ascii_string_to_signed(text, 10, INT64_MIN, 0, &number, NULL))) &&
        number >= least && (number < 0 || (guint64)number <= most)) {
        *bits = (guint64)number;
        return true;
    }
    return status_fail(error, STATUS_INVALID, "expected an integer from %" G_GINT64_FORMAT " to %" G_GUINT64_FORMAT,
                       least, most);
}

static bool enum_from_json(const ProtobufCEnumDescriptor *type, const json_t *json, int *value, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const ProtobufCEnumValue *known = type->values; known < type->values + type->n_values; known++) {
        if (json_is_integer(json) ? json_integer_value(json) == known->value
                                  : g_strcmp0(json_string_value(json), known->name) == 0) {
            *value = known->value;
            return true;
        }
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", known->name);
    }
    return status_fail(error, STATUS_INVALID, "expected one of %s", names->str);
}

/* GLib allocates with malloc, so protobuf-c can free what this makes. */
static bool value_from_json(field_type *field, const json_t *json, void *value, GError **error)
{
    const ProtobufCType type = field->type;
    guint64 bits = 0;
    switch (type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_UINT32: {
        const bool is_signed = type == PROTOBUF_C_TYPE_INT32;
        if (!integer_from_json(json, is_signed ? INT32_MIN : 0, is_signed ? INT32_MAX : UINT32_MAX, &bits, error))
            return false;
        *(uint32_t *)value = (uint32_t)bits;
        return true;
    }
    case PROTOBUF_C_TYPE_INT64:
        return integer_from_json(json, INT64_MIN, INT64_MAX, value, error);
    case PROTOBUF_C_TYPE_UINT64:
        return integer_from_json(json, 0, UINT64_MAX, value, error);
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)value = json_is_true(json);
        return json_is_boolean(json) || status_fail(error, STATUS_INVALID, "expected true or false");
    case PROTOBUF_C_TYPE_ENUM:
        return enum_from_json(field->descriptor, json, value, error);
    case PROTOBUF_C_TYPE_MESSAGE:
        *(void **)value = message_from_json(field->descriptor, json, error);
        return *(void **)value;
    default:
        break;
    }
    const char *text = json_string_value(json);
    if (!text || strlen(text) != json_string_length(json))
        return status_fail(error, STATUS_INVALID, "expected a string without NUL");
    if (type == PROTOBUF_C_TYPE_STRING) {
        *(char **)value = g_strdup(text);
    } else {
        g_assert(type == PROTOBUF_C_TYPE_BYTES);
        ProtobufCBinaryData *bytes = value;
        bytes->data = g_base64_decode(text, &bytes->len);
    }
    return true;
}

gboolean message_check_scalar(field_type *field, const json_t *json, GError **error)
{
    if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES)
        return json_is_string(json) || status_fail(error, STATUS_INVALID, "expected a string");
    uint64_t *unused = g_new(uint64_t, 1); /* Allocated memory may be written as any type. */
    const bool fits = value_from_json(field, json, unused, error);
    g_free(unused);
    return fits;
}

static bool repeated_from_json(ProtobufCMessage *message, field_type *field, const json_t *json, GError **error)
{
    json_auto_t *entries = NULL;
    if (message_field_is_map(field) && json_is_object(json)) {
        entries = json_array();
        const char *key;
        json_t *value;
        json_object_foreach((json_t *)json, key, value)
            json_array_append_new(entries, json_pack("{ss sO}", "key", key, "value", value));
        json = entries;
    }
    if (!json_is_array(json))
        return status_fail(error, STATUS_INVALID, "expected %s", message_field_is_map(field) ? "an object" : "a list");
    void *values = *(void **)AT(message, field->offset) = g_malloc0_n(json_array_size(json), value_bytes(field));
    for (size_t *count = AT(message, field->quantifier_offset); *count < json_array_size(json); ++*count)
        if (!value_from_json(field, json_array_get(json, *count), AT(values, *count * value_bytes(field)), error))
            return false;
    return true;
}

static bool field_from_json(ProtobufCMessage *message, field_type *field, const json_t *json, GError **error)
{
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return repeated_from_json(message, field, json, error);
    uint32_t *chosen = field->quantifier_offset ? AT(message, field->quantifier_offset) : NULL;
    if (chosen && in_oneof(field) && *chosen)
        return status_fail(error, STATUS_INVALID, "cannot be given with '%s'",
                           protobuf_c_message_descriptor_get_field(message->descriptor, *chosen)->name);
    if (!value_from_json(field, json, AT(message, field->offset), error))
        return false;
    if (chosen)
        *chosen = in_oneof(field) ? field->id : true;
    return true;
}

/* The caller owns the result: `json` under snake_case names, less its nulls. */
static json_t *with_snake_case(const json_t *json, GError **error)
{
    json_auto_t *renamed = json_object();
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value)
    {
        g_autoptr(GString) name = g_string_new(NULL);
        for (const char *c = key; *c; c++) {
            if (g_ascii_isupper(*c))
                g_string_append_c(name, '_');
            g_string_append_c(name, g_ascii_tolower(*c));
        }
        if (json_object_get(renamed, name->str)) {
            status_fail(error, STATUS_INVALID, "'%.80s' is given twice", name->str);
            return NULL;
        }
        if (!json_is_null(value))
            json_object_set(renamed, name->str, value);
    }
    return json_incref(renamed);
}

static bool fill(ProtobufCMessage *message, const json_t *json, GError **error)
{
    if (!json_is_object(json))
        return status_fail(error, STATUS_INVALID, "expected an object");
    if (message_is_unread(message->descriptor))
        return true;
    json_auto_t *fields = with_snake_case(json, error);
    const char *name;
    json_t *value;
    json_object_foreach(fields, name, value)
    {
        field_type *field = protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
        if (!field)
            return status_fail(error, STATUS_INVALID, "%s has no field '%s'", message->descriptor->short_name, name);
        if (!field_from_json(message, field, value, error)) {
            g_prefix_error(error, "%s: ", name);
            return false;
        }
    }
    return fields;
}

void *message_from_json(const ProtobufCMessageDescriptor *type, const json_t *json, GError **error)
{
    ProtobufCMessage *message = g_malloc(type->sizeof_message);
    protobuf_c_message_init(type, message);
    if (!fill(message, json, error))
        g_clear_pointer(&message, message_free);
    return message;
}

void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}
