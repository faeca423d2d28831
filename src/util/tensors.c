#include "util/tensors.h"

#include "util/values.h"

#include <string.h>

bool tensor_measure(const abr_tensor *shape, size_t *bytes, GError **error)
{
    *bytes = abr_tensor_bytes(shape);
    bool empty = false;
    for (int i = 0; i < shape->rank; i++)
        empty |= shape->dims[i] == 0;
    if (*bytes || empty)
        return true;
    g_autofree char *text = value_shape_text(shape);
    return fail(error, "a tensor of %s is too large", text);
}

abr_tensor *tensor_allocate(const abr_tensor *shape, void **data, GError **error)
{
    size_t bytes;
    if (!tensor_measure(shape, &bytes, error))
        return NULL;
    abr_tensor *tensor = g_try_malloc(sizeof *tensor + bytes);
    if (!tensor) {
        fail(error, "out of memory for a tensor of %zu bytes", bytes);
        return NULL;
    }
    *tensor = *shape;
    tensor->data = *data = tensor + 1;
    return tensor;
}

static void randomize(abr_type type, void *element, GRand *random)
{
    if (type == ABR_FLOAT64) {
        *(double *)element = g_rand_double(random);
    } else if (type == ABR_FLOAT32) {
        *(float *)element = (float)g_rand_double(random);
    } else if (type == ABR_FLOAT16) {
        *(uint16_t *)element = (uint16_t)g_rand_int_range(random, 0x2c00, 0x3c00); /* From 1/16 to 1. */
    } else {
        /* Wide integers are mostly indices or masks, and 0 and 1 are valid as both. */
        const uint64_t number = g_rand_int_range(random, 0, type == ABR_UINT8 || type == ABR_INT8 ? 256 : 2);
        memcpy(element, &number, abr_type_size(type));
    }
}

abr_tensor *tensor_random(const abr_tensor *shape, GRand *random, GError **error)
{
    void *data;
    abr_tensor *tensor = tensor_allocate(shape, &data, error);
    const size_t bytes = tensor ? abr_tensor_bytes(tensor) : 0, size = abr_type_size(shape->type);
    for (size_t at = 0; at < bytes; at += size)
        randomize(shape->type, (char *)data + at, random);
    return tensor;
}
