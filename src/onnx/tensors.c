#include "onnx/tensors.h"

#include "base/numbers.h"
#include "graph/element.h"

#include <string.h>

enum { KIND_REAL = 1, KIND_INTEGER = 2, KIND_TEXT = 3, KIND_TENSOR = 4, KIND_REALS = 6, KIND_INTEGERS = 7 };

static bool check_form(int32_t type, size_t rank, abr_error *err)
{
    static const char *const lacking[] = { [8] = "string", [12] = "uint32", "uint64", "complex64", "complex128",
                                           "bfloat16",     "float8",        "float8", "float8",    "float8",
                                           "uint4",        "int4",          "float4", "float8",    "uint2",
                                           "int2",         "float6",        "float6" };
    const char *name = (size_t)type < ABR_COUNT(lacking) && lacking[type] ? lacking[type] : "unknown";
    if (!abr_type_size(type))
        return abr_fail(err, ABR_UNSUPPORTED, "its elements are of ONNX's type %d (%s), which is not supported", type,
                        name);
    if (rank > ABR_MAX_RANK)
        return abr_fail(err, ABR_UNSUPPORTED, "it has %zu axes; the limit is %d", rank, ABR_MAX_RANK);
    return true;
}

/* ONNX keeps every type narrower than 32 bits in int32 fields, and float16 there as its bits. */
static const void *narrowed(abr_network *network, const AbrOnnx__Tensor *from, abr_error *err)
{
    const abr_type type = from->type == ABR_FLOAT16 ? ABR_UINT16 : from->type;
    void *data = abr_arena_alloc(&network->arena, from->n_int32s, abr_type_size(type), err);
    for (size_t i = 0; data && i < from->n_int32s; i++)
        abr_element_set_integer(type, data, i, from->int32s[i]);
    return data;
}

static const void *read_data(abr_onnx_files *files, const AbrOnnx__Tensor *from, size_t *bytes, abr_error *err)
{
    abr_network *network = files->network;
    if (from->location == ABR_ONNX_EXTERNAL)
        return abr_onnx_external(files, from, bytes, err);
    if (from->has_raw_offset) {
        *bytes = from->raw_bytes;
        return (const char *)network->file.pages.data + from->raw_offset;
    }
    const void *data;
    if (from->has_raw) {
        data = from->raw.data;
        *bytes = from->raw.len;
    } else if (from->type == ABR_FLOAT32) {
        data = from->floats;
        *bytes = from->n_floats * sizeof(float);
    } else if (from->type == ABR_FLOAT64) {
        data = from->doubles;
        *bytes = from->n_doubles * sizeof(double);
    } else if (from->type == ABR_INT64) {
        data = from->int64s;
        *bytes = from->n_int64s * sizeof(int64_t);
    } else {
        *bytes = from->n_int32s * abr_type_size(from->type);
        return narrowed(network, from, err);
    }
    return abr_arena_copy(&network->arena, data, *bytes, err);
}

bool abr_onnx_tensor(abr_onnx_files *files, const AbrOnnx__Tensor *from, abr_tensor *to, abr_error *err)
{
    if (!check_form(from->type, from->n_dims, err))
        return false;
    to->struct_size = sizeof *to;
    to->type = from->type;
    to->rank = (int)from->n_dims;
    for (int i = 0; i < to->rank; i++)
        to->dims[i] = from->dims[i];
    const abr_shape shape = abr_shape_of(to);
    if (!abr_shape_is_valid(&shape))
        return abr_fail(err, ABR_BAD_MODEL, "its size %s is impossible: a tensor has 0 to %d elements",
                        abr_shape_text(&shape).text, ABR_MAX_ELEMENTS);
    size_t bytes = abr_tensor_bytes(to);
    if (!(to->data = read_data(files, from, &bytes, err)))
        return false;
    if (bytes != abr_tensor_bytes(to))
        return abr_fail(err, ABR_BAD_MODEL, "its size %s takes %zu bytes, but it holds %zu",
                        abr_shape_text(&shape).text, abr_tensor_bytes(to), bytes);
    return true;
}

bool abr_onnx_declaration(const AbrOnnx__Declaration *from, abr_tensor *to, abr_error *err)
{
    to->struct_size = sizeof *to;
    to->rank = -1;
    if (!from->type)
        return true;
    const AbrOnnx__TensorType *tensor = from->type->tensor;
    if (!tensor)
        return abr_fail(err, ABR_UNSUPPORTED, "it is not a tensor");
    if (!check_form(tensor->type ? tensor->type : ABR_FLOAT32, tensor->shape ? tensor->shape->n_dims : 0, err))
        return false;
    to->type = tensor->type;
    if (!tensor->shape)
        return true;
    abr_shape fixed = { .rank = to->rank = (int)tensor->shape->n_dims };
    for (int i = 0; i < to->rank; i++) {
        const AbrOnnx__Dimension *dim = tensor->shape->dims[i];
        to->dims[i] = dim->has_size ? dim->size : -1;
        fixed.dims[i] = to->dims[i] == -1 ? 1 : to->dims[i];
    }
    const abr_shape shape = abr_shape_of(to);
    return abr_shape_is_valid(&fixed) ||
           abr_fail(err, ABR_BAD_MODEL, "its size %s is impossible: a tensor has 0 to %d elements",
                    abr_shape_text(&shape).text, ABR_MAX_ELEMENTS);
}

static bool numbers(abr_network *network, abr_tensor *to, abr_type type, int rank, const void *data, size_t count,
                    abr_error *err)
{
    *to = (abr_tensor){ .struct_size = sizeof *to, .type = type, .rank = rank, .dims = { rank ? count : 0 } };
    return (to->data = abr_arena_copy(&network->arena, data, count * abr_type_size(type), err));
}

bool abr_onnx_attribute(abr_onnx_files *files, const AbrOnnx__Attribute *from, abr_attribute *to, abr_error *err)
{
    abr_network *network = files->network;
    switch (from->kind) {
    case KIND_REAL:
        return numbers(network, &to->value, ABR_FLOAT32, 0, &from->real, 1, err);
    case KIND_INTEGER:
        return numbers(network, &to->value, ABR_INT64, 0, &from->integer, 1, err);
    case KIND_REALS:
        return numbers(network, &to->value, ABR_FLOAT32, 1, from->reals, from->n_reals, err);
    case KIND_INTEGERS:
        return numbers(network, &to->value, ABR_INT64, 1, from->integers, from->n_integers, err);
    case KIND_TEXT:
        return (to->text = abr_arena_text(&network->arena, abr_onnx_text(from->text), err));
    case KIND_TENSOR:
        return !from->tensor || abr_onnx_tensor(files, from->tensor, &to->value, err) ||
               abr_error_prefix(err, "attribute '%s'", to->name);
    default:
        return true;
    }
}
