/* A protobuf parser copies every byte that it reads. An outline is the file without its large weights, so that the
 * parser sees kilobytes and the weights are read where the file is mapped. */
#ifndef ABR_ONNX_OUTLINE_H
#define ABR_ONNX_OUTLINE_H

#include "base/pages.h"

/* Fills `outline`, which the caller frees, and gives the bytes used. Each initializer's raw data, if it is large, is
 * replaced by its offset and size. Fails if the file is not protobuf or is cut short. */
bool abr_onnx_outline(const abr_pages *file, abr_pages *outline, size_t *bytes, abr_error *err);

#endif
