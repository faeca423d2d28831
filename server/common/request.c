#include "server/common/request.h"

size_t infer_datatype_size(const char *datatype)
{
    static const struct {
        const char *name;
        size_t bytes;
    } datatypes[] = { { "FP32", 4 },  { "FP16", 2 },   { "FP64", 8 },  { "BF16", 2 },   { "BOOL", 1 },
                      { "INT8", 1 },  { "UINT8", 1 },  { "INT16", 2 }, { "UINT16", 2 }, { "INT32", 4 },
                      { "INT64", 8 }, { "UINT32", 4 }, { "UINT64", 8 } };
    for (size_t i = 0; i < G_N_ELEMENTS(datatypes); i++)
        if (g_strcmp0(datatype, datatypes[i].name) == 0)
            return datatypes[i].bytes;
    return 0;
}
