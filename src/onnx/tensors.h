/* ONNX's tensors, declarations and attributes as Abreast's. Results point into `network`'s arena or file. */
#ifndef ABR_ONNX_TENSORS_H
#define ABR_ONNX_TENSORS_H

#include "graph/network.h"
#include "onnx.pb-c.h"

/* Neither sets the tensor's name. */
bool abr_onnx_tensor(abr_network *network, const AbrOnnx__Tensor *from, abr_tensor *to, abr_error *err);
bool abr_onnx_declaration(const AbrOnnx__Declaration *from, abr_tensor *to, abr_error *err);

/* An attribute of a kind that no supported operator takes, such as a graph, gets only its name. */
bool abr_onnx_attribute(abr_network *network, const AbrOnnx__Attribute *from, abr_attribute *to, abr_error *err);

/* An absent string is an empty one. */
static inline const char *abr_onnx_text(const char *text)
{
    return text ? text : "";
}

#endif
