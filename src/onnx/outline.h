/* A protobuf parser copies every byte that it reads, allocates for every field and recurses into every message. An
 * outline is the file without its large weights and the fields that Abreast ignores, and is within the limits. So the
 * parser sees kilobytes, and the weights are read where the file's copy lies. */
#ifndef ABR_ONNX_OUTLINE_H
#define ABR_ONNX_OUTLINE_H

#include "base/pages.h"

/* Graphs and function calls within one another. */
#define ABR_MAX_NESTING 16

/* Fills `outline`, which the caller frees, and gives the bytes used. Each tensor's raw data, if it is large, is
 * replaced by its offset and size. Allocates nothing if the file is not protobuf, is cut short or passes a limit. */
bool abr_onnx_outline(const abr_pages *file, abr_pages *outline, size_t *bytes, abr_error *err);

#endif
