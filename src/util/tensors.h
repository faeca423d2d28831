/* Tensors that the caller owns. Each is one block with its data: free it with g_free(). */
#ifndef UTIL_TENSORS_H
#define UTIL_TENSORS_H

#include "util/failure.h"

/* The size of the data, unless it is past the library's limit. No size may be free. */
bool tensor_measure(const abr_tensor *shape, size_t *bytes, GError **error);

/* A copy of `shape`, with data that the caller is to fill through `*data`. */
abr_tensor *tensor_allocate(const abr_tensor *shape, void **data, GError **error);

/* A copy of `shape`, with data that a model can digest: floats under 1, bytes of any value, other integers 0 or 1. */
abr_tensor *tensor_random(const abr_tensor *shape, GRand *random, GError **error);

#endif
