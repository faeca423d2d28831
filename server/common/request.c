#include "server/common/request.h"

static const struct {
    const char *name;
    size_t bytes;
    abr_type type;
} datatypes[] = {
    { "FP32", 4, ABR_FLOAT32 },   { "FP16", 2, ABR_FLOAT16 }, { "FP64", 8, ABR_FLOAT64 }, { "BF16", 2, ABR_NO_TYPE },
    { "BOOL", 1, ABR_BOOL },      { "INT8", 1, ABR_INT8 },    { "UINT8", 1, ABR_UINT8 },  { "INT16", 2, ABR_INT16 },
    { "UINT16", 2, ABR_UINT16 },  { "INT32", 4, ABR_INT32 },  { "INT64", 8, ABR_INT64 },  { "UINT32", 4, ABR_NO_TYPE },
    { "UINT64", 8, ABR_NO_TYPE },
};

size_t infer_datatype_size(const char *datatype)
{
    for (size_t i = 0; i < G_N_ELEMENTS(datatypes); i++)
        if (g_strcmp0(datatype, datatypes[i].name) == 0)
            return datatypes[i].bytes;
    return 0;
}

abr_type infer_datatype_type(const char *datatype)
{
    for (size_t i = 0; i < G_N_ELEMENTS(datatypes); i++)
        if (g_str_equal(datatype, datatypes[i].name))
            return datatypes[i].type;
    return ABR_NO_TYPE;
}

json_t *tensor_metadata(const char *name, const char *datatype, size_t rank, const int64_t *dims)
{
    json_t *shape = json_array();
    for (size_t i = 0; i < rank; i++)
        json_array_append_new(shape, json_integer(dims[i]));
    return json_pack("{ss ss so}", "name", name, "datatype", datatype, "shape", shape);
}

char *shape_text(int rank, const int64_t *dims)
{
    GString *text = g_string_new("[");
    for (int i = 0; i < rank; i++)
        g_string_append_printf(text, "%s%" G_GINT64_FORMAT, i ? "," : "", dims[i]);
    return g_string_free(g_string_append_c(text, ']'), FALSE);
}
