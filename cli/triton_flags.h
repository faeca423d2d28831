/* The flags of `tritonserver` that `serve` does not act on, so that a command line can be carried over. */
#ifndef CLI_TRITON_FLAGS_H
#define CLI_TRITON_FLAGS_H

#include "util/failure.h"

/* Removes from `words` the flags that only tune Triton, and adds their names to `ignored`. Refuses those whose absence
 * would change results or access. */
bool triton_flags_sift(GStrv words, GPtrArray *ignored, GError **error);

#endif
