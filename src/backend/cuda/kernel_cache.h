/* Compiled kernels on disk, in $ABREAST_CACHE, $XDG_CACHE_HOME/abreast or ~/.cache/abreast. Safe from any thread and
 * process. A file that is absent, damaged or cannot be written only costs a compilation. */
#ifndef ABR_BACKEND_CUDA_KERNEL_CACHE_H
#define ABR_BACKEND_CUDA_KERNEL_CACHE_H

#include <stddef.h>
#include <stdint.h>

/* FNV-1a, going on from `hash`. */
#define ABR_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t abr_hash(uint64_t hash, const void *data, size_t bytes);

/* `key` says all that the image depends on. The caller frees the result, which is NULL if there is none. */
char *abr_kernel_cache_read(const char *key);
void abr_kernel_cache_write(const char *key, const char *image, size_t bytes);

#endif
