#include "probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t type, rank, dims[ABR_MAX_RANK];
} tensor_header;

static abr_tensor read_tensor(void)
{
    tensor_header header;
    require(fread(&header, sizeof header, 1, stdin) == 1, "an input is missing");
    abr_tensor tensor = ABR_INIT(abr_tensor);
    tensor.type = (abr_type)header.type;
    tensor.rank = (int)header.rank;
    memcpy(tensor.dims, header.dims, sizeof header.dims);
    const size_t bytes = abr_tensor_bytes(&tensor);
    void *data = allocate(bytes, 1);
    require(fread(data, 1, bytes, stdin) == bytes, "an input is cut short");
    tensor.data = data;
    return tensor;
}

static void write_tensor(const abr_tensor *tensor)
{
    tensor_header header = { .type = tensor->type, .rank = tensor->rank };
    memcpy(header.dims, tensor->dims, sizeof header.dims);
    fwrite(&header, sizeof header, 1, stdout);
    if (abr_tensor_bytes(tensor))
        fwrite(tensor->data, 1, abr_tensor_bytes(tensor), stdout);
}

void probe_infer(abr_model *model)
{
    const size_t count = abr_model_describe(model)->input_count;
    abr_tensor *tensors = allocate(count, sizeof *tensors);
    const abr_tensor **inputs = allocate(count, sizeof *inputs);
    for (size_t i = 0; i < count; i++) {
        tensors[i] = read_tensor();
        inputs[i] = &tensors[i];
    }
    abr_request request = ABR_INIT(abr_request);
    request.inputs = inputs;
    request.input_count = count;
    abr_result *result = abr_model_run(model, &request, &failure);
    require(result, failure.message);
    const abr_tensor *output;
    for (size_t i = 0; (output = abr_result_output(result, i)); i++)
        write_tensor(output);

    abr_result_unref(result);
    for (size_t i = 0; i < count; i++)
        free((void *)tensors[i].data);
    free(inputs);
    free(tensors);
}
