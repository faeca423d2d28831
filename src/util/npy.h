/* NumPy's .npy files. */
#ifndef UTIL_NPY_H
#define UTIL_NPY_H

#include "util/output.h"

/* The header has no room for a comment that every reader allows, so its mark is a spacing that no other writer uses. */
#define NPY_MARK ")   }"

/* The caller owns the result, a nameless tensor in one block with its data: free it with g_free(). */
abr_tensor *npy_read(const char *path, GError **error);

bool npy_write(const char *path, const abr_tensor *tensor, GError **error);

/* The caller owns the result: FOLDER/PREFIXNAME.npy, always inside `folder`, and different for different names. */
char *npy_path(const char *folder, const char *prefix, const char *name);

#endif
