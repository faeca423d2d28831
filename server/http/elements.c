#include "server/http/elements.h"

#include "server/common/status.h"
#include "util/values.h"

#include <math.h>
#include <string.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

typedef struct {
    enum { BOOLEAN, UNSIGNED, SIGNED, REAL, TEXT } kind;
    size_t size;
    const char *name;
} element_type;

static bool find_type(const char *name, element_type *type, GError **error)
{
    *type = (element_type){ .size = infer_datatype_size(name), .name = name };
    type->kind = g_str_equal(name, "BYTES")  ? TEXT
                 : g_str_equal(name, "BOOL") ? BOOLEAN
                 : name[0] == 'U'            ? UNSIGNED
                 : name[0] == 'I'            ? SIGNED
                                             : REAL;
    if (type->kind != TEXT && !type->size)
        return status_fail(error, STATUS_INVALID, "'%.40s' is not a datatype", name);
    return type->kind != REAL || type->size >= sizeof(float) ||
           status_fail(error, STATUS_INVALID, "%s has no form in JSON: use binary data", name);
}

static bool holds(const element_type *type, const json_t *value)
{
    if (type->kind == TEXT)
        return json_is_string(value);
    if (type->kind == BOOLEAN)
        return json_is_boolean(value);
    if (type->kind == REAL)
        return json_is_number(value) && (type->size == 8 || isfinite((float)json_number_value(value)));
    const json_int_t number = json_integer_value(value);
    const json_int_t most = type->size == 8 ? G_MAXINT64 : (1LL << (8 * type->size - (type->kind == SIGNED))) - 1;
    return json_is_integer(value) && number <= most && number >= (type->kind == SIGNED ? -most - 1 : 0);
}

static bool read_one(const json_t *value, const element_type *type, buffer *out, GError **error)
{
    if (type->kind == TEXT) {
        const uint32_t length = (uint32_t)json_string_length(value);
        return buffer_append(out, &length, sizeof length, error) &&
               buffer_append(out, json_string_value(value), length, error);
    }
    const double wide = json_number_value(value);
    const float narrow = (float)wide;
    const json_int_t whole = type->kind == BOOLEAN ? json_is_true(value) : json_integer_value(value);
    const void *bytes = type->kind != REAL ? (const void *)&whole : type->size == 8 ? (const void *)&wide : &narrow;
    return buffer_append(out, bytes, type->size, error);
}

static bool read_all(const json_t *data, const element_type *type, buffer *out, GError **error)
{
    if (!json_is_array(data))
        return holds(type, data) ? read_one(data, type, out, error)
                                 : status_fail(error, STATUS_INVALID, "'data' has a value that is no %s", type->name);
    for (size_t i = 0; i < json_array_size(data); i++)
        if (!read_all(json_array_get(data, i), type, out, error))
            return false;
    return true;
}

bool elements_read(const json_t *data, const char *datatype, buffer *out, GError **error)
{
    element_type type;
    return find_type(datatype, &type, error) && read_all(data, &type, out, error);
}

json_t *elements_write(const infer_tensor *tensor, GError **error)
{
    element_type type;
    if (!find_type(tensor->datatype, &type, error))
        return NULL;
    if (type.kind != TEXT)
        return value_elements(&(abr_tensor){ .struct_size = sizeof(abr_tensor),
                                             .type = infer_datatype_type(tensor->datatype),
                                             .rank = 1,
                                             .dims = { (int64_t)(tensor->bytes / type.size) },
                                             .data = tensor->data });
    json_t *array = json_array();
    const char *bytes = tensor->data;
    for (size_t at = 0; at < tensor->bytes;) {
        uint32_t length;
        memcpy(&length, bytes + at, sizeof length);
        json_array_append_new(array, json_stringn(bytes + at + sizeof length, length));
        at += sizeof length + length;
    }
    return array;
}
