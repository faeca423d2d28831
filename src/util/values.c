#include "util/values.h"

#include <math.h>

json_t *value_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static json_t *value_real(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *value_rounded(double number, int decimals)
{
    const double scale = pow(10, decimals);
    return value_real(round(number * scale) / scale);
}

json_t *value_ms(double ns)
{
    return value_rounded(ns / 1e6, 3);
}

json_t *value_device_ms(device_times times)
{
    return json_pack("{so so so so}", "upload", value_ms(times.upload_ns), "launch", value_ms(times.launch_ns),
                     "compute", value_ms(times.compute_ns), "download", value_ms(times.download_ns));
}

json_t *value_tensor(const abr_tensor *tensor)
{
    json_t *shape = tensor->rank < 0 ? json_null() : json_array();
    for (int i = 0; i < tensor->rank; i++)
        json_array_append_new(shape, json_integer(tensor->dims[i]));
    return json_pack("{so so so}", "name", value_text(tensor->name), "type", value_text(abr_type_name(tensor->type)),
                     "shape", shape);
}

static double widen_half(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double special = fraction ? NAN : INFINITY;
    const double size = exponent == 31 ? special
                        : exponent     ? ldexp(fraction + 1024, exponent - 25)
                                       : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

double value_number(abr_type type, const void *element)
{
    switch (type) {
    case ABR_FLOAT16:
        return widen_half(*(const uint16_t *)element);
    case ABR_FLOAT32:
        return *(const float *)element;
    case ABR_FLOAT64:
        return *(const double *)element;
    case ABR_BOOL:
    case ABR_UINT8:
        return *(const uint8_t *)element;
    case ABR_INT8:
        return *(const int8_t *)element;
    case ABR_UINT16:
        return *(const uint16_t *)element;
    case ABR_INT16:
        return *(const int16_t *)element;
    case ABR_INT32:
        return *(const int32_t *)element;
    case ABR_INT64:
        return (double)*(const int64_t *)element;
    case ABR_NO_TYPE:
        break;
    }
    return NAN;
}

static json_t *value_element(abr_type type, const void *element)
{
    if (type == ABR_INT64)
        return json_integer(*(const int64_t *)element);
    const double number = value_number(type, element);
    if (type == ABR_BOOL)
        return json_boolean(number != 0);
    const bool real = type == ABR_FLOAT16 || type == ABR_FLOAT32 || type == ABR_FLOAT64;
    return real ? value_real(number) : json_integer((json_int_t)number);
}

json_t *value_elements(const abr_tensor *tensor)
{
    json_t *elements = json_array();
    const size_t bytes = abr_tensor_bytes(tensor);
    for (size_t at = 0; at < bytes; at += abr_type_size(tensor->type))
        json_array_append_new(elements, value_element(tensor->type, (const char *)tensor->data + at));
    return elements;
}

char *value_shape_text(const abr_tensor *tensor)
{
    GString *text = g_string_new(tensor->rank < 0 ? "unknown shape" : tensor->rank == 0 ? "scalar" : "");
    for (int i = 0; i < tensor->rank; i++) {
        g_string_append(text, i ? "x" : "");
        if (tensor->dims[i] < 0)
            g_string_append_c(text, '?');
        else
            g_string_append_printf(text, "%" G_GINT64_FORMAT, tensor->dims[i]);
    }
    return g_string_free(text, FALSE);
}

static int append_text(const char *text, size_t length, void *line)
{
    g_string_append_len(line, text, (gssize)length);
    return 0;
}

char *value_line(json_t *value)
{
    GString *line = g_string_new(NULL);
    /* Nine digits keep a float exact, and show a rounded number without a tail of noise. */
    const bool failed = json_dump_callback(value, append_text, line, JSON_COMPACT | JSON_REAL_PRECISION(9));
    json_decref(value);
    return g_string_free(line, failed);
}
