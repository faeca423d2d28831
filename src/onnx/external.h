/* Weights that lie in files beside the model. */
#ifndef ABR_ONNX_EXTERNAL_H
#define ABR_ONNX_EXTERNAL_H

#include "graph/network.h"
#include "onnx.pb-c.h"

enum { ABR_ONNX_EXTERNAL = 1 }; /* A tensor's `location`. */

/* What a tensor's data is read from, and into. */
typedef struct {
    abr_network *network;
    const char *path; /* The model's. */
    /* Search trees of the network's data files and data locations. */
    void *by_path, *by_location;
} abr_onnx_files;

/* Copies every data file that the model names, even in the parts that only ONNX Runtime reads. Fails if one is missing
 * or lies outside the model's folder, or if any file changes before the last is copied. */
bool abr_onnx_files_open(abr_onnx_files *files, const AbrOnnx__Model *model, abr_error *err);

/* Where the tensor's data lies, for as long as the network lives. `bytes` is what its size calls for, and becomes what
 * the file says it holds. NULL if the data is missing. */
const void *abr_onnx_external(abr_onnx_files *files, const AbrOnnx__Tensor *tensor, size_t *bytes, abr_error *err);

/* Leaves the copies to the network. */
void abr_onnx_files_close(abr_onnx_files *files);

#endif
